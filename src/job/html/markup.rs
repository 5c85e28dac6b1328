//! HTML in which text cannot become markup: [`html!`] escapes each argument that is not [`Html`] already.

use std::fmt::{self, Display};

use crate::report::text::printable;

#[derive(Clone, Default)]
pub struct Html(pub String);

pub trait ToHtml {
    fn to_html(&self) -> String;
}

impl ToHtml for Html {
    fn to_html(&self) -> String {
        self.0.clone()
    }
}

impl<T: Display> ToHtml for T {
    fn to_html(&self) -> String {
        let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
        let text = printable(&self.to_string()).into_owned();
        entities.into_iter().fold(text, |text, (letter, entity)| text.replace(letter, entity))
    }
}

/// Like `format!`. The template goes through `concat!`, so it cannot capture a variable unescaped.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        Html(format!(concat!($template) $(, $crate::job::html::markup::ToHtml::to_html(&$argument))*))
    };
}
pub(super) use html;

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

impl Html {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }
}

/// A count, with commas between its thousands.
pub struct Count(pub u64);

impl Display for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            small @ ..1000 => write!(out, "{small}"),
            large => write!(out, "{},{:03}", Self(large / 1000), large % 1000),
        }
    }
}

/// Milliseconds, in the unit that suits them.
pub struct Time(pub f64);

impl Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [(7.2e6, 3.6e6, "h"), (1.2e5, 6e4, "min"), (1e3, 1e3, "s"), (1.0, 1.0, "ms"), (1e-3, 1e-3, "µs")];
        let (_, size, unit) =
            units.into_iter().find(|&(from, ..)| self.0 >= from).unwrap_or((0.0, 1e-6, "ns"));
        match self.0 / size {
            0.0 => write!(out, "0"),
            value @ 100.0.. => write!(out, "{value:.0}\u{a0}{unit}"),
            value => write!(out, "{}\u{a0}{unit}", (value * 10.0).round() / 10.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_escaped_once() {
        let inner = html!("<i>{}</i>", "a<b> & \"c\"\u{1b}");
        assert_eq!(html!("<p>{}</p>", inner).0, "<p><i>a&lt;b&gt; &amp; &quot;c&quot;\\u{1b}</i></p>");
    }

    #[test]
    fn numbers_are_written_for_people() {
        assert_eq!(
            [0, 999, 1000, 12_003_040].map(|it| Count(it).to_string()),
            ["0", "999", "1,000", "12,003,040"]
        );
        let times =
            [0.0, 0.00025, 1.26, 60_000.0, 600_000.0].map(|it| Time(it).to_string().replace('\u{a0}', " "));
        assert_eq!(times, ["0", "250 ns", "1.3 ms", "60 s", "10 min"]);
    }
}
