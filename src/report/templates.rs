//! Shortens the names of C++ templates, and keeps the part that tells one from another.

use std::borrow::Cow;

/// Template arguments that are nested deeper go in one step.
const MAX_DEPTH: usize = 16;

/// Drops what says least, step by step, until the name has at most `max_chars` or nothing is left to drop.
pub fn shorten(name: &str, max_chars: usize) -> Cow<'_, str> {
    let fits = |name: &str| name.chars().count() <= max_chars;
    if fits(name) || !name.contains('<') {
        return Cow::Borrowed(name);
    }
    let mut short = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    for step in [without_parameters, without_inner_namespaces] {
        if !fits(&short) {
            short = step(&short);
        }
    }
    // A functor or a lambda's function is mostly near the top, so the deepest arguments go first.
    for depth in (1..=depths(&short).map(|(_, depth)| depth).max().unwrap_or(0).min(MAX_DEPTH)).rev() {
        if !fits(&short) {
            short = up_to_depth(&short, depth);
        }
    }
    Cow::Owned(short)
}

/// A function's name with its namespaces, and with no result type, template arguments or parameters.
pub fn bare_name(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    let outer = depths(&function).filter(|&(_, depth)| depth == 0).map(|(character, _)| character);
    let head: String = outer.take_while(|&character| character != '(').collect();
    let name = head.split("operator").next().unwrap_or_default();
    name.rsplit(' ').next().unwrap_or_default().to_owned()
}

/// Each character with the number of angle brackets around it. A bracket is outside its own pair.
fn depths(name: &str) -> impl Iterator<Item = (char, usize)> {
    let mut before_brackets = "";
    name.char_indices().scan(0_usize, move |depth, (at, character)| {
        let before = &name[..at];
        if !before.ends_with(['<', '>']) {
            before_brackets = before;
        }
        let is_operator = before_brackets.ends_with("operator") || before.ends_with('-');
        match character {
            '<' if !is_operator => *depth += 1,
            '>' if !is_operator => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some((character, *depth - usize::from(character == '<' && !is_operator)))
    })
}

fn up_to_depth(name: &str, max_depth: usize) -> String {
    let mut short = String::new();
    for (character, depth) in depths(name) {
        if depth <= max_depth {
            short.push(character);
        } else if short.ends_with('<') {
            short.push_str("...");
        }
    }
    short
}

/// Empties each list of parameters, also that of the function around a lambda.
fn without_parameters(name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0_usize);
    for character in name.chars() {
        depth = depth.saturating_sub(usize::from(character == ')'));
        if depth == 0 {
            short.push(character);
        } else if short.ends_with('(') {
            short.push_str("...");
        }
        depth += usize::from(character == '(');
    }
    short
}

fn without_inner_namespaces(name: &str) -> String {
    let mut short = String::new();
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    for (character, depth) in depths(name) {
        short.push(character);
        if let Some(scope) = short.strip_suffix("::").filter(|scope| depth > 0 && scope.ends_with(is_word)) {
            short.truncate(scope.trim_end_matches(is_word).len());
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, float, \
        at::native::(anonymous namespace)::MulFunctor<float> >, std::array<char*, 3ul> >(int, \
        at::native::BinaryFunctor<float, float, at::native::MulFunctor<float> >, std::array<char*, 3ul>)";

    #[test]
    fn the_functor_outlasts_namespaces_and_parameters() {
        let start = "at::native::vectorized_elementwise_kernel<4, BinaryFunctor<";
        assert_eq!(shorten(KERNEL, 1000), KERNEL);
        assert_eq!(
            shorten(KERNEL, 120),
            format!("{start}float, float, MulFunctor<float> >, array<char*, 3ul> >(...)")
        );
        assert_eq!(shorten(KERNEL, 10), format!("{start}...>, array<...> >(...)"));
    }

    #[test]
    fn a_long_run_of_brackets_is_shortened() {
        let name = format!("a{}{}", "<".repeat(100_000), ">".repeat(100_000));
        assert_eq!(shorten(&name, 5), "a<<...>>");
    }

    #[test]
    fn operators_and_stray_brackets_are_kept() {
        assert_eq!(shorten("a::operator<<(b<c>)::d<e<f>>::g", 5), "a::operator<<(...)::d<e<...>>::g");
        assert_eq!(shorten(">>) x < y é", 5), ">>) x < y é");
    }
}
