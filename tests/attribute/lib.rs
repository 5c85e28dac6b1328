//! The `#[test]` of `tests/it`, which registers a function with the runner in `tests/it/support/runner.rs`.

use proc_macro::{TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens: Vec<TokenTree> = function.into_iter().collect();
    let keyword = tokens.iter().position(|token| token.to_string() == "fn").expect("a test is a function");
    let name = tokens[keyword + 1].to_string();
    let ignore = tokens[..keyword].iter().position(|token| token.to_string().starts_with("[ignore"));
    if let Some(brackets) = ignore {
        tokens.drain(brackets - 1..=brackets);
    }
    let is_ignored = ignore.is_some();
    let registration = format!(
        "inventory::submit! {{
            crate::support::Test {{ module: module_path!(), name: {name:?}, run: {name}, is_ignored: {is_ignored} }}
        }}"
    );
    tokens.into_iter().chain(registration.parse::<TokenStream>().expect("it is Rust")).collect()
}
