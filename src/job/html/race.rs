//! A race as two streams, with the wait that is missing between them.

use maud::{Markup, html};

use crate::report::Unordered;
use crate::report::text::printable;

pub fn drawing(sides: &[Unordered]) -> Markup {
    let [first, second] = sides else { return html! {} };
    let lane = |side: &Unordered, class: &str| {
        html! {
            div.stream.(class) { (printable(&side.stream)) }
            div.lane.(class) {}
            div.work.(class) { code { (printable(&side.work)) } span.note { (printable(&side.access)) } }
        }
    };
    html! {
        div.race {
            (lane(first, "first"))
            svg viewBox="0 0 100 40" aria-hidden="true" {
                path.edge d="M 10 0 C 10 26, 90 8, 90 32" {}
                path.head d="M 85 31 h 10 l -5 9 z" {}
            }
            span.missing-wait { "no wait" }
            (lane(second, "second"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_streams_are_drawn_and_names_stay_text() {
        let side = |stream: &str| Unordered {
            stream: stream.into(),
            work: "add<int>".into(),
            ..Unordered::default()
        };
        let page = drawing(&[side("stream 1"), side("the null stream")]).into_string();
        assert!(
            ["stream 1", "the null stream", "add&lt;int&gt;", "<svg"].iter().all(|part| page.contains(part))
        );
        assert_eq!(drawing(&[]).into_string(), "");
    }
}
