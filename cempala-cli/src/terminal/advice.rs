//! The core's advice names tools and their arguments. A person has commands and options instead.

/// The core's words, and what a person reads in their place. They are replaced in this order.
const ADVICE: &[(&str, &str)] = &[
    // Tools.
    ("use the task_id that dispatch or create_task returned", "see `cempala tasks`"),
    ("use an id that check_messages gave", "see `cempala inbox --all`"),
    ("; see check_task", ""),
    ("wait for it with check_task", "wait for it with `cempala show --follow`"),
    ("the pid that check_task gives", "the pid that `cempala show` gives"),
    ("call send_message with reply_to", "use `cempala send --reply`"),
    ("ask with send_message", "ask with `cempala send`, or end the reservation with `cempala release`"),
    ("dispatch and resume_task", "`cempala run --resume`"),
    ("dispatch a new task", "run a new task"),
    // Their arguments.
    ("reply_to names", "--reply names"),
    ("the same thread_id", "the same --thread"),
    ("target_agent: ", ""),
    ("timeout_seconds must be", "--timeout must be"),
    ("raise timeout_seconds", "raise --timeout"),
    ("raise retries", "raise --retries"),
    ("with resume_task", "with --resume"),
    ("resume_task can", "--resume can"),
    ("pass access: \"read_only\"", "pass --read-only"),
    ("pass access: \"write\" (--access write)", "pass --access write"),
    ("access: \"write\" would", "--access write would"),
    ("allow_network: true would", "--allow-network would"),
    ("; readable_folders ", "; --readable-folders "),
    ("; writable_folders ", "; --writable-folders "),
    (" or writable_folders ", " or --writable-folders "),
    (" so writable_folders ", " so --writable-folders "),
    // Fields of a reply, which a person is shown anyway.
    ("; see verification", ""),
    ("; see changed_files", ""),
];

/// For an error, a note or the reason for a failure. An agent's answer is shown as it is.
pub fn for_people(cores_words: &str) -> String {
    let mut words = cores_words.to_owned();
    for (for_agents, for_people) in ADVICE {
        words = words.replace(for_agents, for_people);
    }
    words
}
