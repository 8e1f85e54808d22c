// Asks an agent, prints its answer, and leaves the answer as a message for another: ask AGENT PROMPT [RECIPIENT]

import Cempala
import Foundation

func log(_ line: String) {
    FileHandle.standardError.write(Data("\(line)\n".utf8))
}

let words = Array(CommandLine.arguments.dropFirst())
guard words.count >= 2 else {
    log("usage: ask AGENT PROMPT [RECIPIENT]")
    exit(2)
}

do {
    let cempala = try Cempala()
    let show: Cempala.OnProgress = { log("... \($0.activity.debugDescription)") }
    let started = try await cempala.dispatch(prompt: words[1], targetAgent: words[0], waitSeconds: 0)
    let task = try await cempala.finishedTask(taskId: started.taskId, onProgress: show)
    task.notes.forEach { log("note: \($0)") }
    print(task.result ?? "")
    guard task.status == .completed else { exit(1) }
    if let answer = task.result, words.count > 2 {
        try await cempala.sendMessage(content: answer, toAgent: words[2])
    }
} catch let error as CempalaError {
    log("\(error.code): \(error.localizedDescription)")
    exit(1)
}
