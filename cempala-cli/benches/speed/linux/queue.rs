//! How long a queue of tasks takes to fill and to empty, and what its waiting supervisors hold in memory.

use serde_json::{Value, json};

use super::interfaces::{INTERFACES, interface};
use super::measure::{heading, row};
use super::support::{BINARY, World, each};
use super::workload::Call;

/// The whole queue would not fit in a reply to an MCP client.
const TASKS_IN_A_REPLY: usize = 20;

struct Figures {
    fill: f64,
    empty: f64,
    memory: f64,
}

pub fn run() {
    for tasks in [20, 200] {
        let figures = INTERFACES.map(|name| {
            let world = World::new();
            measure(&world, tasks, &mut interface(name, &world))
        });
        heading(&format!("A queue of {tasks}, for each task"), &[&["Work"], &INTERFACES[..]].concat());
        row("`create_task`, ms", figures.iter().map(|figures| Some(figures.fill)));
        row("`wait_tasks`, ms", figures.iter().map(|figures| Some(figures.empty)));
        row("Memory, MiB", figures.iter().map(|figures| Some(figures.memory)));
    }
}

/// No task ends before all are queued.
fn measure(world: &World, tasks: u32, call: &mut Call) -> Figures {
    // The first run also probes the agent.
    call("dispatch", &json!({"target_agent": "codex", "prompt": "hi"}));
    let gate = world.root.join("gate");
    let task = json!({"assigned_to": "codex", "description": format!("await {}", gate.display())});
    let (times, created): (Vec<_>, Vec<_>) = (0..tasks).map(|_| call("create_task", &task)).unzip();
    let memory = memory_of_supervisors();

    std::fs::write(gate, "").unwrap();
    let mut waited = 0.0;
    for batch in created.chunks(TASKS_IN_A_REPLY) {
        let (took, ended) = call("wait_tasks", &json!({"task_ids": each(&Value::from(batch), "task_id")}));
        assert_eq!(each(&ended, "status"), json!(vec!["completed"; batch.len()]));
        waited += took.unwrap();
    }
    let tasks = f64::from(tasks);
    Figures { fill: times.into_iter().flatten().sum::<f64>() / tasks, empty: waited / tasks, memory: memory / tasks }
}

/// In MiB, with each shared page counted once.
fn memory_of_supervisors() -> f64 {
    let mut kibibytes = 0.0;
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let read = |name| std::fs::read_to_string(process.path().join(name)).unwrap_or_default();
        let is_ours = process.path().join("exe").read_link().is_ok_and(|program| program.as_os_str() == BINARY);
        if is_ours && read("cmdline").contains("supervise") {
            let sizes = read("smaps_rollup");
            let share = sizes.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next());
            kibibytes += share.map_or(0.0, |size| size.parse().unwrap());
        }
    }
    kibibytes / 1024.0
}
