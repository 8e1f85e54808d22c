//! Messages, worded for people.

use cempala_core::{Message, Owed, Receipt};

use crate::terminal::{Column, Page, Span, time};

/// An id begins with the time, which many share, so it is known by its end.
pub fn short_message_id(id: &str) -> &str {
    &id[id.ceil_char_boundary(id.len().saturating_sub(8))..]
}

/// A session can send under another name, and then both are shown.
pub fn sender(message: &Message) -> String {
    let Some(session) = &message.from_session else { return message.from_agent.clone() };
    let is_own_name = session.rsplit_once('@').is_some_and(|(agent, _)| agent == message.from_agent);
    if is_own_name { session.clone() } else { format!("{} (by {session})", message.from_agent) }
}

pub fn how_to_answer(message_id: &str) -> String {
    format!("To answer: cempala send --reply {} TEXT", short_message_id(message_id))
}

fn recipient(message: &Message) -> &str {
    message.to_session.as_deref().unwrap_or(&message.to_agent)
}

fn state(message: &Message) -> Span {
    if message.superseded_by.is_some() {
        return Span::dim("replaced");
    }
    match (message.receipt, message.owed) {
        (Receipt::Queued, _) => Span::warning("unread"),
        (Receipt::Offered, _) => Span::warning("offered"),
        (_, Some(_)) => Span::warning("open"),
        (receipt, None) => Span::dim(receipt.as_str()),
    }
}

fn gist(message: &Message) -> &str {
    message.subject.as_deref().unwrap_or(&message.content).trim()
}

/// It names agents and not their sessions, to leave room for the text.
pub fn table(page: &mut Page, mail: &[Message]) {
    let row = |message: &Message| {
        [
            Span::dim(short_message_id(&message.id)),
            state(message),
            Span::plain(format!("{} → {}", message.from_agent, message.to_agent)),
            Span::dim(time::distance(message.created_at)),
            Span::plain(format!("{}: {}", message.kind, gist(message))),
        ]
    };
    let columns = [
        Column::whole("MAIL"),
        Column::whole("STATUS"),
        Column::text("FROM → TO", 22),
        Column::number("AGE"),
        Column::text("TEXT", 16),
    ];
    page.table(columns, mail.iter().map(row));
}

/// Handoffs or decisions.
pub fn standing_table(page: &mut Page, title: &'static str, mail: &[Message]) {
    let row = |message: &Message| {
        [
            Span::dim(short_message_id(&message.id)),
            Span::plain(&message.from_agent),
            Span::dim(time::distance(message.created_at)),
            Span::plain(gist(message)),
        ]
    };
    let columns = [Column::whole(title), Column::text("FROM", 11), Column::number("AGE"), Column::text("TEXT", 16)];
    page.table(columns, mail.iter().map(row));
}

/// One message, with a line for each of its `copies`.
pub fn whole(page: &mut Page, copies: &[Message], me: &str) {
    let Some(message) = copies.first() else { return };
    let id = short_message_id(&message.id);
    let field = |page: &mut Page, label, text: &str| page.fact(Span::dim(label), 9, text);
    page.gap();
    page.line([Span::bold(message.kind.as_str()), Span::dim(format!(" {id} · {}", time::moment(message.created_at)))]);
    field(page, "from", &sender(message));
    for copy in copies {
        let owed = copy.owed.map(|owed| format!(", owes an {owed}")).unwrap_or_default();
        let receipt = if copy.receipt == Receipt::Queued { "unread" } else { copy.receipt.as_str() };
        field(page, "to", &format!("{} ({receipt}{owed})", recipient(copy)));
    }
    let facts = [
        ("subject", message.subject.as_deref()),
        ("thread", message.thread_id.as_deref()),
        ("answers", message.reply_to.as_deref().map(short_message_id)),
        ("replaced", message.superseded_by.as_deref().map(short_message_id)),
    ];
    for (label, fact) in facts {
        if let Some(fact) = fact {
            field(page, label, fact);
        }
    }
    page.quote(&message.content);
    match copies.iter().find(|copy| copy.to_agent == me).and_then(|copy| copy.owed) {
        Some(Owed::Answer) => page.line([Span::dim(how_to_answer(&message.id))]),
        Some(Owed::Acknowledgement) => page.line([Span::dim(format!("To acknowledge: cempala inbox --ack {id}"))]),
        _ => {}
    }
}
