//! Regexes that compile quickly.
//!
//! A class such as `\w` has hundreds of ranges, and compiles to hundreds of states each time that it is repeated. A
//! name needs only those of its own characters. So classes are cut down to ASCII, and the rare name that has other
//! characters gets a regex of its own.

use std::convert::Infallible;

use regex_automata::meta;
use regex_syntax::ast::{self, Ast, ClassSetItem, Flag};
use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

/// Far above what a name pattern compiles to, and low enough to refuse a runaway one quickly.
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// Bounds the work that comes before a regex's cost is known.
const MAX_SOURCE_BYTES: usize = 32 << 10;
/// The cost that one file's regexes may have together. A unit is about a microsecond of compiling, but unlike a time
/// limit it gives one answer on any machine.
pub const MAX_COST: usize = 400_000;
pub const TOO_COSTLY: &str =
    "the regexes would take too long to compile; use fewer classes, repeats and (?i), or plain text";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Part,
    Whole,
}

#[derive(Clone, Debug)]
pub struct Regex {
    source: String,
    extent: Extent,
    for_ascii: meta::Regex,
    pub cost: usize,
}

impl Regex {
    pub fn new(source: &str, extent: Extent) -> Result<Self, String> {
        let (for_ascii, cost) = compile(source, extent, "", Some(MAX_COMPILED_BYTES))?;
        Ok(Self { source: source.to_owned(), extent, for_ascii, cost })
    }

    pub fn is_match(&self, name: &str) -> bool {
        match name.is_ascii() {
            true => self.for_ascii.is_match(name),
            false => {
                compile(&self.source, self.extent, name, None).is_ok_and(|(regex, _)| regex.is_match(name))
            }
        }
    }
}

/// A regex for text in ASCII and the characters of `name`, and its cost.
fn compile(
    source: &str,
    extent: Extent,
    name: &str,
    limit: Option<usize>,
) -> Result<(meta::Regex, usize), String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!("it is over the limit of {} KiB", MAX_SOURCE_BYTES >> 10));
    }
    let ast = ast::parse::Parser::new().parse(source).map_err(|error| error.kind().to_string())?;
    let Ok(cost) = ast::visit(&ast, ClassCost::default()).map(|classes| classes + source.len());
    if cost > MAX_COST {
        return Err(TOO_COSTLY.to_owned());
    }
    let mut translator = TranslatorBuilder::new().dot_matches_new_line(extent == Extent::Whole).build();
    let hir = translator.translate(source, &ast).map_err(|error| error.kind().to_string())?;
    let others = name.chars().map(|letter| ClassUnicodeRange::new(letter, letter));
    let hir = restricted(hir, &ClassUnicode::new(others.chain([ClassUnicodeRange::new('\0', '\x7f')])));
    let hir = match extent {
        Extent::Part => hir,
        Extent::Whole => Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]),
    };
    // A prefilter can take longer to build than all the rest, and pays off only on long texts.
    let config = meta::Config::new().nfa_size_limit(limit).auto_prefilter(false);
    let regex = meta::Builder::new()
        .configure(config)
        .build_from_hir(&hir)
        .map_err(|_| format!("compiled, it is over the size limit of {} MiB", MAX_COMPILED_BYTES >> 20))?;
    let cost = cost + regex.memory_usage() / 128;
    Ok((regex, cost))
}

fn restricted(hir: Hir, alphabet: &ClassUnicode) -> Hir {
    let each = |parts: Vec<Hir>| parts.into_iter().map(|part| restricted(part, alphabet)).collect();
    match hir.into_kind() {
        HirKind::Class(Class::Unicode(mut class)) => {
            class.intersect(alphabet);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(bytes) => Hir::class(bytes),
        HirKind::Repetition(it) => {
            Hir::repetition(Repetition { sub: Box::new(restricted(*it.sub, alphabet)), ..it })
        }
        HirKind::Capture(group) => restricted(*group.sub, alphabet),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}

/// What it costs to look up a regex's classes. With `(?i)`, each character of a class is looked up again.
#[derive(Default)]
struct ClassCost {
    ignores_case: bool,
    cost: usize,
}

impl ClassCost {
    const TABLE: usize = 25;
    const SEVERAL_TABLES: usize = 400;
    const FOLDED_UNICODE: usize = 8000;

    fn add(&mut self, folded: usize) {
        self.cost += if self.ignores_case { folded } else { Self::TABLE };
    }

    fn add_property(&mut self, class: &ast::ClassUnicode) {
        self.add(Self::FOLDED_UNICODE);
        // `\p{Age=15.0}` joins the tables of all versions up to that one.
        if matches!(class.kind, ast::ClassUnicodeKind::NamedValue { .. }) {
            self.cost += Self::SEVERAL_TABLES;
        }
    }
}

impl ast::Visitor for ClassCost {
    type Output = usize;
    type Err = Infallible;

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), Infallible> {
        let ignores_case = |flags: &ast::Flags| flags.flag_state(Flag::CaseInsensitive) == Some(true);
        match ast {
            Ast::Flags(set) => self.ignores_case |= ignores_case(&set.flags),
            Ast::Group(group) => self.ignores_case |= group.flags().is_some_and(ignores_case),
            Ast::ClassPerl(_) => self.add(Self::TABLE),
            Ast::ClassBracketed(_) => self.cost += Self::TABLE,
            Ast::ClassUnicode(class) => self.add_property(class),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Literal(_) | ClassSetItem::Union(_) => {}
            ClassSetItem::Range(range) if range.end.c < '\u{100}' => {}
            ClassSetItem::Unicode(class) => self.add_property(class),
            ClassSetItem::Ascii(class) if !class.negated => {}
            ClassSetItem::Perl(class) if !class.negated => self.add(Self::SEVERAL_TABLES),
            _ => self.add(Self::FOLDED_UNICODE),
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ast::ClassSetBinaryOp) -> Result<(), Infallible> {
        self.add(Self::SEVERAL_TABLES);
        Ok(())
    }

    fn finish(self) -> Result<usize, Infallible> {
        Ok(self.cost)
    }
}

#[cfg(test)]
mod tests {
    use super::{Extent, Regex};

    #[test]
    fn any_regex_matches_what_the_regex_crate_matches() {
        let parts = [
            r"\w",
            r"\d",
            r"\W",
            ".",
            r"\b",
            "(?i)",
            "é",
            "k",
            "S",
            r"\p{Greek}",
            r"[^\da]",
            "(a|ß)",
            "|",
            r"(?-u:\w)",
            "^",
            "$",
        ];
        let letters = ['a', 'k', 'K', '\u{212a}', 'ſ', 'é', 'É', 'ß', 'λ', '7', '٣', ' ', '\n'];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..60 {
            let part = |_| {
                let part = random.choice(parts).unwrap();
                let repeat = if ["(?i)", "|"].contains(&part) {
                    ""
                } else {
                    random.choice(["", "", "+", "?"]).unwrap()
                };
                format!("{part}{repeat}")
            };
            let source: String = (0..3).map(part).collect();
            for (extent, full) in
                [(Extent::Part, source.clone()), (Extent::Whole, format!("^(?s:{source})$"))]
            {
                let (ours, theirs) =
                    (Regex::new(&source, extent).unwrap(), regex::Regex::new(&full).unwrap());
                for length in (0..15).map(|it| it % 5) {
                    let name: String = (0..length).map(|_| random.choice(letters).unwrap()).collect();
                    assert_eq!(ours.is_match(&name), theirs.is_match(&name), "{full} on {name:?}");
                }
            }
        }
    }
}
