// What the Swift package promises beyond its example. Its arguments: its own command, and a prompt for Codex.

import Cempala
import Foundation

func errorsAreTyped(_ cempala: Cempala) async throws {
    do {
        try await cempala.checkTask(taskId: "absent")
        fatalError("there is no such task")
    } catch CempalaError.NotFound(let message) {
        precondition(message.contains("absent"))
    }
    do {
        _ = try Cempala(project: "absent")
        fatalError("there is no such folder")
    } catch let error as CempalaError {
        precondition(error.code == "invalid_input" && error.localizedDescription.hasPrefix("the option project"))
    }
}

func textIsUnchanged(_ cempala: Cempala) async throws {
    let text = "\u{feff}a\0" + String(repeating: "🌸", count: 200_000)
    try await cempala.sendMessage(content: text, toAgent: "app", kind: .question, fromAgent: "other")
    let mail = try await cempala.checkMessages()
    precondition(mail.map(\.content) == [text] && mail[0].owed == .answer)
}

func cancellingEndsTheWaitAlone(_ cempala: Cempala, prompt: String) async throws {
    let (reports, reporter) = AsyncStream.makeStream(of: TaskProgress.self)
    let waiting = Task {
        try await cempala.dispatch(prompt: prompt, targetAgent: "codex", access: .readOnly) { reporter.yield($0) }
    }
    let taskId = await reports.first { _ in true }!.taskId!
    waiting.cancel()
    guard case .failure(is CancellationError) = await waiting.result else { fatalError("it was not cancelled") }
    let task = try await cempala.checkTask(taskId: taskId)
    precondition(task.status == .running && task.accessEnforcement == .sandboxed)
    print(taskId)
}

func closingEndsAWait(_ cempala: Cempala) async {
    let waiting = Task { try await cempala.checkMessages(waitSeconds: 600) }
    cempala.close()
    guard case .failure(CempalaError.InvalidState) = await waiting.result else { fatalError("it was not closed") }
}

let words = Array(CommandLine.arguments.dropFirst())
if words.first == "supervise" { Cempala.supervise() }
Task { [words] in
    do {
        let cempala = try Cempala(agent: "app", fallbackSupervisor: [words[0], "supervise"])
        try await errorsAreTyped(cempala)
        try await textIsUnchanged(cempala)
        try await cancellingEndsTheWaitAlone(cempala, prompt: words[1])
        await closingEndsAWait(cempala)
        exit(0)
    } catch {
        fatalError("\(error)")
    }
}
dispatchMain()
