//! Typed access to values that know where they were written, so that every error can say so.

use std::cell::Cell;
use std::fmt::Display;
use std::time::Duration;

use smallvec::SmallVec;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::unknown;
use super::regex::{MAX_COST, TOO_COSTLY};
use super::{ConfigError, Pattern, parse_duration};

pub(crate) type Parsed<T> = Result<T, ConfigError>;

/// Each regex takes time and memory to compile, inside the user's program.
const MAX_REGEXES: usize = 1000;
/// How much of a line, a key or a regex an error quotes.
const QUOTED_CHARS: usize = 80;

/// A TOML text and where it came from.
pub(crate) struct Document<'a> {
    origin: &'a str,
    root: DeValue<'a>,
    line_starts: Vec<usize>,
    regexes: Cell<usize>,
    regex_cost: Cell<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, origin: &'a str) -> Parsed<Self> {
        let line_starts: Vec<_> =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        match DeTable::parse(text) {
            Ok(table) => {
                let root = DeValue::Table(table.into_inner());
                Ok(Self { origin, root, line_starts, regexes: Cell::new(0), regex_cost: Cell::new(0) })
            }
            Err(error) => {
                let Some(span) = error.span() else { return Err(ConfigError::new(origin, error.message())) };
                let line = line_at(&line_starts, span.start);
                let quote = text.lines().nth(line - 1).unwrap_or("").trim();
                let message = format!("not valid TOML: {}, in `{quote:.QUOTED_CHARS$}`", error.message());
                Err(ConfigError::new(format!("{origin}:{line}"), message))
            }
        }
    }

    pub fn root(&self) -> Value<'_> {
        Value { path: SmallVec::new(), form: Form::Toml { document: self, value: &self.root, offset: 0 } }
    }
}

fn line_at(line_starts: &[usize], offset: usize) -> usize {
    line_starts.partition_point(|&start| start <= offset)
}

/// A value from a TOML text, a variable or a flag.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    /// The keys that lead to it, such as `contract` and `launches`.
    path: SmallVec<[&'a str; 4]>,
    form: Form<'a>,
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Toml {
        document: &'a Document<'a>,
        value: &'a DeValue<'a>,
        offset: usize,
    },
    /// Text with no type of its own, and the variable or flag that gave it.
    Bare {
        name: &'a str,
        text: &'a str,
    },
}

impl<'a> Value<'a> {
    pub fn bare(name: &'a str, text: &'a str) -> Self {
        Self { path: SmallVec::new(), form: Form::Bare { name, text } }
    }

    /// `guard.toml:12`, or the name of the variable or flag.
    pub fn location(&self) -> String {
        match self.form {
            Form::Toml { document, offset, .. } => {
                format!("{}:{}", document.origin, line_at(&document.line_starts, offset))
            }
            Form::Bare { name, .. } => name.to_owned(),
        }
    }

    pub fn error(&self, message: impl Display) -> ConfigError {
        let quoted = |key: &&str| {
            let is_plain =
                !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if is_plain { format!("{key:.QUOTED_CHARS$}") } else { format!("\"{key:.QUOTED_CHARS$}\"") }
        };
        let path = self.path.iter().map(quoted).collect::<Vec<_>>().join(".");
        ConfigError::new(
            self.location(),
            if path.is_empty() { message.to_string() } else { format!("{path}: {message}") },
        )
    }

    /// For a value whose key is none of `known`.
    pub fn unknown_key(&self, key: &str, known: &[&str]) -> ConfigError {
        ConfigError::new(self.location(), unknown("key", key, known))
    }

    fn expected(&self, wanted: &str) -> ConfigError {
        let found = match self.form {
            Form::Bare { text, .. } => format!("`{text}`"),
            Form::Toml { value, .. } => match value {
                DeValue::String(text) => format!("the string \"{text}\""),
                DeValue::Integer(number) => number.to_string(),
                DeValue::Float(number) => number.to_string(),
                DeValue::Boolean(truth) => truth.to_string(),
                DeValue::Datetime(_) => "a date or time".to_owned(),
                DeValue::Array(_) => "a list".to_owned(),
                DeValue::Table(_) => "a table".to_owned(),
            },
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    fn toml(&self) -> Option<&'a DeValue<'a>> {
        match self.form {
            Form::Toml { value, .. } => Some(value),
            Form::Bare { .. } => None,
        }
    }

    pub fn is_table(&self) -> bool {
        self.toml().is_some_and(DeValue::is_table)
    }

    /// An empty variable or flag, which stands for the key's default.
    pub fn is_blank(&self) -> bool {
        matches!(self.form, Form::Bare { text, .. } if text.trim().is_empty())
    }

    /// A string that is not blank.
    pub fn text(&self) -> Parsed<&'a str> {
        let text = match self.form {
            Form::Toml { value, .. } => value.as_str().ok_or_else(|| self.expected("a string"))?,
            Form::Bare { text, .. } => text,
        };
        if text.trim().is_empty() { Err(self.error("must not be empty")) } else { Ok(text) }
    }

    pub fn boolean(&self) -> Parsed<bool> {
        let truth = match self.form {
            Form::Toml { value, .. } => value.as_bool(),
            Form::Bare { text, .. } => match text.trim().to_lowercase().as_str() {
                "1" | "true" | "yes" | "on" => Some(true),
                "0" | "false" | "no" | "off" => Some(false),
                _ => None,
            },
        };
        truth.ok_or_else(|| self.expected("true or false"))
    }

    pub fn count(&self) -> Parsed<u64> {
        let count = match self.form {
            Form::Toml { value, .. } => value
                .as_integer()
                .and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok()),
            Form::Bare { text, .. } => text.trim().parse().ok(),
        };
        count.ok_or_else(|| self.expected("a whole number, 0 or more"))
    }

    pub fn number(&self) -> Parsed<f64> {
        let number = match self.toml() {
            Some(DeValue::Float(number)) => number.as_str().parse().ok(),
            _ => self.count().ok().map(|count| count as f64),
        };
        let valid = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
        valid.ok_or_else(|| self.expected("a number, 0 or more"))
    }

    /// A duration above 0.
    pub fn duration(&self) -> Parsed<Duration> {
        let text =
            self.number().map(|seconds| seconds.to_string()).or_else(|_| self.text().map(str::to_owned));
        let text = text.map_err(|_| self.expected("a duration such as \"60s\""))?;
        match parse_duration(&text) {
            Ok(Duration::ZERO) => Err(self.error("must be above 0")),
            result => result.map_err(|message| self.error(message)),
        }
    }

    /// One of `choices`, by name in any letter case.
    pub fn choice<T: Copy>(&self, kind: &str, choices: &[(&str, T)]) -> Parsed<T> {
        self.choice_of(self.text()?.trim(), kind, choices)
    }

    /// The same, for a name that is this value's key.
    pub fn choice_of<T: Copy>(&self, name: &str, kind: &str, choices: &[(&str, T)]) -> Parsed<T> {
        let chosen =
            choices.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|&(_, choice)| choice);
        chosen.ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.error(unknown(kind, name, &names))
        })
    }

    pub fn pattern(&self, compile: Compile) -> Parsed<Pattern> {
        self.pattern_of(self.text()?, compile)
    }

    /// The same, for a pattern that is this value's key.
    pub fn pattern_of(&self, text: &str, compile: Compile) -> Parsed<Pattern> {
        if text.strip_prefix("re:").unwrap_or(text).trim().is_empty() {
            return Err(self.error("a pattern must not be empty"));
        }
        let unusable = |cause| self.error(format!("`{text:.QUOTED_CHARS$}` is not a usable regex: {cause}"));
        let pattern = compile(text).map_err(unusable)?;
        if let Form::Toml { document, .. } = self.form
            && pattern.is_regex()
        {
            document.regexes.update(|count| count + 1);
            document.regex_cost.update(|cost| cost + pattern.cost());
            if document.regexes.get() > MAX_REGEXES {
                return Err(self.error(format!("over the limit of {MAX_REGEXES} regexes")));
            } else if document.regex_cost.get() > MAX_COST {
                return Err(self.error(TOO_COSTLY));
            }
        }
        Ok(pattern)
    }

    /// The items of a list. A lone value is a list of one, and bare text is split at commas.
    pub fn items(&self) -> Vec<Self> {
        match self.form {
            Form::Toml { document, value: DeValue::Array(items), .. } => {
                let item = |item: &'a Spanned<DeValue<'a>>| {
                    let form = Form::Toml { document, value: item.get_ref(), offset: item.span().start };
                    Self { path: self.path.clone(), form }
                };
                items.iter().map(item).collect()
            }
            Form::Toml { .. } => vec![self.clone()],
            Form::Bare { name, text } => {
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.map(|item| Self::bare(name, item)).collect()
            }
        }
    }

    pub fn list<T, C: FromIterator<T>>(&self, read: impl Fn(&Self) -> Parsed<T>) -> Parsed<C> {
        self.items().iter().map(read).collect()
    }

    /// The keys and values of a table, in the order written. Bare text is `key=value,key=value`.
    pub fn entries(&self) -> Parsed<Vec<(&'a str, Self)>> {
        match self.form {
            Form::Toml { document, value: DeValue::Table(table), .. } => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                let entries = entries.into_iter().map(|(key, value)| {
                    let form = Form::Toml { document, value: value.get_ref(), offset: key.span().start };
                    let name: &str = key.get_ref();
                    (name, Self { path: self.path.iter().copied().chain([name]).collect(), form })
                });
                Ok(entries.collect())
            }
            Form::Toml { .. } => Err(self.expected("a table")),
            Form::Bare { name, .. } => self.list(|item| {
                let (key, text) = item.text()?.split_once('=').ok_or_else(|| item.expected("key=value"))?;
                Ok((key.trim(), Self::bare(name, text)))
            }),
        }
    }

    /// Refuses a file from a newer release, ahead of any key of that release's that this one lacks.
    pub fn check_format(&self, supported: u64) -> Parsed<()> {
        match self.count()? {
            0 => Err(self.error("formats start at 1")),
            format if format > supported => Err(self.error(format!(
                "this is format {format}, and this rocprof-guard reads up to format {supported}; upgrade it"
            ))),
            _ => Ok(()),
        }
    }
}

/// [`Pattern::kernel`] or [`Pattern::region`].
pub(crate) type Compile = fn(&str) -> Result<Pattern, String>;

/// The value of `key` among a table's entries.
pub(crate) fn find<'e, 'a>(entries: &'e [(&str, Value<'a>)], key: &str) -> Option<&'e Value<'a>> {
    entries.iter().rev().find(|(name, _)| *name == key).map(|(_, value)| value)
}
