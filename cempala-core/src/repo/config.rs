//! Git's config files (see git-config), read and written without starting git.

use std::iter::Peekable;
use std::str::Chars;

/// One line of a config file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setting {
    /// In lower case, as is `name`.
    pub section: String,
    pub subsection: Option<String>,
    pub name: String,
    pub value: String,
}

impl Setting {
    pub(super) fn new(section: &str, name: &str, value: &str) -> Self {
        Self { section: section.into(), subsection: None, name: name.into(), value: value.into() }
    }

    /// Whether this sets `section.name`, with no subsection.
    pub(super) fn is(&self, section: &str, name: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.name == name
    }

    pub(super) fn is_include(&self) -> bool {
        self.name == "path" && ["include", "includeif"].contains(&self.section.as_str())
    }
}

/// The value that counts: the last.
pub(super) fn value_of<'a>(settings: &'a [Setting], section: &str, name: &str) -> Option<&'a str> {
    settings.iter().rfind(|setting| setting.is(section, name)).map(|setting| setting.value.as_str())
}

pub(super) fn is_on(settings: &[Setting], section: &str, name: &str) -> bool {
    let value = value_of(settings, section, name).unwrap_or_default();
    ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

pub(super) fn is_sha256(settings: &[Setting]) -> bool {
    value_of(settings, "extensions", "objectformat") == Some("sha256")
}

/// A file's settings, or `None` if git would refuse it. This follows git's own parser step by step, since a setting
/// that git sees and this does not could name a program.
pub(super) fn parse(text: &str) -> Option<Vec<Setting>> {
    if text.contains('\0') {
        return None;
    }
    let text = text.replace("\r\n", "\n");
    let mut input = text.chars().peekable();
    let mut settings = Vec::new();
    let mut header = (String::new(), None);
    while let Some(letter) = input.next() {
        match letter {
            ' ' | '\t' | '\r' | '\n' => {}
            '#' | ';' => skip_rest_of_line(&mut input),
            '[' => header = parse_header(&mut input)?,
            first if first.is_ascii_alphabetic() => {
                let name = format!("{}{}", first.to_ascii_lowercase(), parse_word(&mut input, &['-']));
                skip_any_of(&mut input, &[' ', '\t']);
                let value = match input.next() {
                    None | Some('\n') => "true".into(),
                    Some('=') => parse_value(&mut input)?,
                    Some(_) => return None,
                };
                let (section, subsection) = header.clone();
                settings.push(Setting { section, subsection, name, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn skip_rest_of_line(input: &mut Peekable<Chars>) {
    while input.next_if(|letter| *letter != '\n').is_some() {}
}

fn skip_any_of(input: &mut Peekable<Chars>, letters: &[char]) {
    while input.next_if(|letter| letters.contains(letter)).is_some() {}
}

fn parse_word(input: &mut Peekable<Chars>, signs: &[char]) -> String {
    let mut word = String::new();
    while let Some(letter) = input.next_if(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter)) {
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// `section]`, `section "subsection"]`, or the older `section.subsection]`.
fn parse_header(input: &mut Peekable<Chars>) -> Option<(String, Option<String>)> {
    let mut header = parse_word(input, &['-', '.']);
    if input.next_if_eq(&']').is_none() {
        skip_any_of(input, &[' ', '\t', '\r']);
        input.next_if_eq(&'"')?;
        header.push('.');
        loop {
            match input.next()? {
                '"' => break,
                '\n' => return None,
                '\\' => header.push(input.next_if(|letter| *letter != '\n')?),
                letter => header.push(letter),
            }
        }
        input.next_if_eq(&']')?;
    }
    Some(match header.split_once('.') {
        Some((section, subsection)) => (section.into(), Some(subsection.into())),
        None => (header, None),
    })
}

fn parse_value(input: &mut Peekable<Chars>) -> Option<String> {
    let mut value = String::new();
    // They count only if more of the value follows them.
    let mut spaces = String::new();
    let mut is_quoted = false;
    while let Some(letter) = input.next_if(|letter| *letter != '\n') {
        if !is_quoted && [' ', '\t', '\r'].contains(&letter) {
            if !value.is_empty() {
                spaces.push(letter);
            }
            continue;
        }
        if !is_quoted && ['#', ';'].contains(&letter) {
            skip_rest_of_line(input);
            break;
        }
        value.extend(spaces.drain(..));
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' => match input.next() {
                None | Some('\n') => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('b') => value.push('\u{8}'),
                Some(escaped @ ('\\' | '"')) => value.push(escaped),
                Some(_) => return None,
            },
            _ => value.push(letter),
        }
    }
    if is_quoted { None } else { Some(value) }
}

/// The text of a file with these settings.
pub(super) fn to_text(settings: &[Setting]) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::new();
    let mut last_header = String::new();
    for Setting { section, subsection, name, value } in settings.iter().filter(|it| !it.section.is_empty()) {
        let header = match subsection {
            Some(subsection) => format!("[{section} \"{}\"]\n", escape(subsection)),
            None => format!("[{section}]\n"),
        };
        if header != last_header {
            text += &header;
            last_header = header;
        }
        let is_plain = value.chars().all(|letter| letter.is_alphanumeric() || "+-./:@_*~".contains(letter));
        if is_plain {
            text += &format!("\t{name} = {value}\n");
        } else {
            text += &format!("\t{name} = \"{}\"\n", escape(value).replace('\n', "\\n"));
        }
    }
    text
}
