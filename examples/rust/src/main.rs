//! Asks an agent, prints its answer, and leaves the answer as a message for another: ask AGENT PROMPT [RECIPIENT]

use std::error::Error;

use cempala_core::{Cempala, DispatchRequest, FinishedTaskRequest, Options, SendMessageRequest, TaskStatus};

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.as_slice() {
        // This comes before any thread or runtime is started. Cempala may add arguments.
        [first, ..] if first == "supervise" => Ok(cempala_core::supervise()?),
        [agent, prompt, recipient @ ..] => ask(agent, prompt, recipient.first()),
        _ => Err("usage: ask AGENT PROMPT [RECIPIENT]".into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn ask(agent: &str, prompt: &str, recipient: Option<&String>) -> Result<(), Box<dyn Error>> {
    let mut options = Options::from_env()?.with_installed_binary();
    // With no `cempala` installed, this program supervises its own runs, so that they still outlive it.
    let itself = std::env::current_exe()?.to_string_lossy().into_owned();
    options.supervisor.get_or_insert(vec![itself, "supervise".into()]);

    let (cempala, mut progress) = Cempala::open(options).await?.with_progress();
    tokio::spawn(async move {
        while let Some(change) = progress.next().await {
            eprintln!("... {}", change.activity.escape_debug());
        }
    });

    let started = cempala.dispatch(DispatchRequest::new(prompt).target_agent(agent).wait_seconds(0)).await?;
    let task = cempala.finished_task(FinishedTaskRequest::new(started.task_id)).await?;
    for note in &task.notes {
        eprintln!("note: {note}");
    }
    let answer = task.result.unwrap_or_default();
    if task.status != TaskStatus::Completed {
        return Err(format!("{}: {answer}", task.status).into());
    }
    println!("{answer}");
    if let Some(recipient) = recipient {
        cempala.send_message(SendMessageRequest::new(answer).to_agent(recipient)).await?;
    }
    Ok(())
}
