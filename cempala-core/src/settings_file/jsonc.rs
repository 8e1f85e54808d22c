//! Changes JSON with comments by splicing byte ranges, so that every other byte stays.

use std::collections::BTreeSet;
use std::ops::Range;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::{line_start, newline_of, split_bom};
use crate::{Error, Result};

const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A document whose values are named by JSON pointers, such as `/hooks/Stop/0`.
pub(crate) struct Jsonc {
    bom: &'static str,
    /// What goes back to the file.
    saved: String,
    /// What is parsed: the same, byte for byte, but for half characters.
    text: String,
    /// The objects and arrays that were made to hold a new value. They go when they are empty again.
    pub(crate) created: BTreeSet<String>,
}

/// Replacements, the last in the text first.
type Splices = Vec<(Range<usize>, String)>;

impl Jsonc {
    /// Refuses duplicate keys: programs disagree on which one counts.
    pub fn parse(text: &str) -> Result<Self> {
        let (bom, saved) = split_bom(text);
        let text = mask_half_characters(saved);
        match Tree::parse(&text)?.root {
            Some(root @ Node::Object(_)) => check_keys(&root, &text)?,
            Some(_) => return Err(Error::invalid_input("it does not hold a JSON object")),
            None => {}
        }
        Ok(Self { bom, saved: saved.into(), text, created: BTreeSet::new() })
    }

    pub fn into_text(self) -> String {
        format!("{}{}", self.bom, self.saved)
    }

    pub fn get(&self, pointer: &str) -> Option<Value> {
        let tree = Tree::parse(&self.text).ok()?;
        tree.value(tree.find(pointer)?)
    }

    /// Sets a member, making the objects above it if need be, or replaces an element.
    pub fn set(&mut self, pointer: &str, value: &Value) -> Result<()> {
        let tree = Tree::parse(&self.text)?;
        let splices = match (tree.find(pointer), pointer.rsplit_once('/')) {
            (Some(old), _) if tree.value(old).as_ref() == Some(value) => return Ok(()),
            (Some(old), _) => vec![(old.start()..old.end(), value.to_string())],
            // The document is empty, and this is its root.
            (None, None) => vec![(0..0, tree.render(value, "") + newline_of(&self.text))],
            (None, Some((parent, key))) => match tree.find(parent) {
                Some(object @ Node::Object(_)) => tree.append(object, &format!("{}: ", json!(unescape(key))), value),
                Some(_) => return Err(Error::invalid_input(format!("`{parent}` is not an object"))),
                None => return self.create(parent, &json!({unescape(key): value})),
            },
        };
        self.apply(splices)
    }

    /// Adds a last element to an array, making it if need be.
    pub fn push(&mut self, pointer: &str, value: &Value) -> Result<()> {
        let tree = Tree::parse(&self.text)?;
        match tree.find(pointer) {
            Some(array @ Node::Array(_)) => self.apply(tree.append(array, "", value)),
            Some(_) => Err(Error::invalid_input(format!("`{pointer}` is not an array"))),
            None => self.create(pointer, &json!([value])),
        }
    }

    /// Removes a member or an element, if it is there. This undoes `set` and `push` byte for byte.
    pub fn remove(&mut self, pointer: &str) -> Result<()> {
        let tree = Tree::parse(&self.text)?;
        let Some(node) = tree.find(pointer) else { return Ok(()) };
        self.apply(tree.cut(node))?;
        self.created.retain(|made| made != pointer && !made.starts_with(&format!("{pointer}/")));
        match pointer.rsplit_once('/') {
            Some((parent, _)) if self.created.contains(parent) && Tree::parse(&self.text)?.is_bare(parent) => {
                self.remove(parent)
            }
            _ => Ok(()),
        }
    }

    fn create(&mut self, pointer: &str, container: &Value) -> Result<()> {
        self.created.insert(pointer.into());
        self.set(pointer, container)
    }

    fn apply(&mut self, splices: Splices) -> Result<()> {
        for (range, text) in splices {
            self.saved.replace_range(range.clone(), &text);
            self.text.replace_range(range, &text);
        }
        Tree::parse(&self.text).map(drop)
    }
}

/// A key as a part of a pointer.
pub(crate) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

fn unescape(key: &str) -> String {
    key.replace("~1", "/").replace("~0", "~")
}

/// JavaScript writes an escape such as `\ud83d` where it has cut a text inside an emoji. The parser refuses those.
fn mask_half_characters(text: &str) -> String {
    const HALF_MASK: &str = r"\ufffd";
    // An escaped backslash, a whole pair, or a lone half. The first two are matched only to be passed over.
    let escapes = regex_lite::Regex::new(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\ud[89a-f][0-9a-f]{2}");
    let Ok(escapes) = escapes else { return text.into() };
    let mask = |found: &regex_lite::Captures| {
        let is_half = found[0].len() == HALF_MASK.len();
        if is_half { HALF_MASK.to_owned() } else { found[0].to_owned() }
    };
    escapes.replace_all(text, mask).into()
}

fn check_keys(node: &Node, text: &str) -> Result<()> {
    let mut seen = BTreeSet::new();
    match node {
        Node::Array(array) => array.elements.iter().try_for_each(|element| check_keys(element, text)),
        Node::Object(object) => object.properties.iter().try_for_each(|member| {
            let key = member.name.as_str();
            if seen.insert(key) {
                return check_keys(&member.value, text);
            }
            let line = text[..member.name.start()].matches('\n').count() + 1;
            Err(Error::invalid_input(format!("the key {key:.80?} appears again on line {line}; keep one")))
        }),
        _ => Ok(()),
    }
}

struct Tree<'a> {
    text: &'a str,
    root: Option<Node<'a>>,
    /// Comments included.
    tokens: Vec<TokenAndRange<'a>>,
}

impl<'a> Tree<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let ParseResult { value, tokens, .. } = jsonc_parser::parse_to_ast(text, &collect, &JSONC)
            .map_err(|problem| Error::invalid_input(format!("it is not valid JSON: {problem}")))?;
        Ok(Self { text, root: value, tokens: tokens.unwrap_or_default() })
    }

    fn find(&self, pointer: &str) -> Option<&Node<'a>> {
        pointer.split('/').skip(1).try_fold(self.root.as_ref()?, |node, key| match node {
            Node::Object(object) => object.get(&unescape(key)).map(|member| &member.value),
            Node::Array(array) => array.elements.get(key.parse::<usize>().ok()?),
            _ => None,
        })
    }

    fn value(&self, node: &Node) -> Option<Value> {
        jsonc_parser::parse_to_serde_value(node.text(self.text), &JSONC).ok()
    }

    /// Whether a container holds nothing, not even a comment.
    fn is_bare(&self, pointer: &str) -> bool {
        self.find(pointer).is_some_and(|node| self.text[node.start() + 1..node.end() - 1].trim().is_empty())
    }

    fn before(&self, offset: usize) -> impl Iterator<Item = &TokenAndRange<'a>> {
        self.tokens.iter().rev().skip_while(move |token| token.end() > offset)
    }

    fn code_before(&self, offset: usize) -> Option<&TokenAndRange<'a>> {
        self.before(offset).find(is_code)
    }

    /// The new item follows any comments, so that they stay with what they describe.
    fn append(&self, container: &Node, label: &str, value: &Value) -> Splices {
        let close = container.end() - 1;
        let at = self.before(close).next().map_or(close, Ranged::end);
        let last_item = match container {
            Node::Object(object) => object.properties.last().map(|member| member.name.start()..member.value.end()),
            other => other.as_array().and_then(|array| array.elements.last()).map(|it| it.start()..it.end()),
        };
        let item = if self.text[container.start()..close].contains('\n') {
            let indent = match &last_item {
                Some(last) if line_start(self.text, last.start) > container.start() => self.indent(last.start).into(),
                _ => format!("{}{}", self.indent(container.start()), self.indent_unit()),
            };
            format!("{}{indent}{label}{}", newline_of(self.text), self.render(value, &indent))
        } else {
            format!("{}{label}{value}", if last_item.is_some() { " " } else { "" })
        };
        match last_item {
            None => vec![(at..at, item)],
            Some(_) if self.code_before(close).is_some_and(is_comma) => vec![(at..at, item + ",")],
            Some(last) => vec![(at..at, item), (last.end..last.end, ",".into())],
        }
    }

    /// Takes out a value with its key, the space before it and one comma.
    fn cut(&self, node: &Node) -> Splices {
        let start = match self.code_before(node.start()) {
            Some(colon) if colon.token == Token::Colon => self.code_before(colon.start()).map_or(0, Ranged::start),
            Some(_) => node.start(),
            None => {
                // It is the root, whose final line break goes with it.
                let newline = newline_of(self.text);
                let break_length = if self.text[node.end()..].starts_with(newline) { newline.len() } else { 0 };
                return vec![(node.start()..node.end() + break_length, String::new())];
            }
        };
        let own_comma =
            self.tokens.iter().filter(is_code).find(|it| it.start() >= node.end()).filter(|it| is_comma(it));
        let comma = own_comma.or_else(|| self.code_before(start).filter(|it| is_comma(it)));
        let ends_line = self.text[node.end()..].trim_start_matches([',', ' ', '\t']).starts_with(['\r', '\n']);
        let from = match self.before(start).next() {
            // Without its line break, the comment would swallow what follows the value.
            Some(comment) if matches!(comment.token, Token::CommentLine(_)) && !ends_line => start,
            previous => previous.map_or(start, Ranged::end),
        };
        let mut cuts = Vec::new();
        if let Some(comma) = comma {
            cuts.push(comma.start()..comma.end());
        }
        cuts.push(from..node.end());
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        cuts.into_iter().map(|cut| (cut, String::new())).collect()
    }

    fn render(&self, value: &Value, indent: &str) -> String {
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        let _infallible = value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
        String::from_utf8_lossy(&bytes).replace('\n', &format!("{}{indent}", newline_of(self.text)))
    }

    fn indent(&self, offset: usize) -> &str {
        let line = &self.text[line_start(self.text, offset)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn indent_unit(&self) -> &str {
        let first = self.root.as_ref().and_then(|root| root.as_object()?.properties.first());
        first.map(|member| self.indent(member.name.start())).filter(|unit| !unit.is_empty()).unwrap_or("  ")
    }
}

fn is_code(token: &&TokenAndRange) -> bool {
    !matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_))
}

fn is_comma(token: &TokenAndRange) -> bool {
    token.token == Token::Comma
}
