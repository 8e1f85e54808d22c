import CempalaFFI
import Foundation

/// Hands work from one coding agent to another. Every operation is an `async` method that throws ``CempalaError``.
///
/// Cancelling the Swift task ends a call's wait with `CancellationError`. The run goes on until `cancelTask`.
public final class Cempala: Sendable {
    /// Told what a waiting call's agent is doing.
    public typealias OnProgress = @Sendable (TaskProgress) -> Void

    private let host: NativeHost

    /// Opens the notebook.
    public init(_ settings: Settings) throws {
        host = try NativeHost(settings: settings)
    }

    /// Ends this handle's session and its waits, as releasing it does. Runs go on.
    public func close() {
        host.close()
    }

    /// What waited for this handle at its latest reply: mail, tasks and outcomes. It is `nil` if nothing did.
    public var lastInbox: Inbox? { host.lastInbox() }

    /// Makes this process the supervisor of one run, for a host that names itself as `fallbackSupervisor`.
    /// Call it before any thread is started or file opened, so from a `main` that is not `async`.
    public static func supervise() -> Never {
        exit(cempala_supervise())
    }

    func perform<Reply: Sendable>(
        _ onProgress: OnProgress?,
        _ call: @Sendable (NativeHost, CallControl) async throws -> Reply
    ) async throws -> Reply {
        let control = CallControl(follows: onProgress != nil)
        return try await withTaskCancellationHandler {
            do {
                guard let onProgress else { return try await call(host, control) }
                // Leaving this scope waits for the last report, and they end when the call does.
                async let _: Void = {
                    while let progress = await control.nextProgress() { onProgress(progress) }
                }()
                return try await call(host, control)
            } catch CempalaError.InvalidState where Task.isCancelled {
                throw CancellationError()
            }
        } onCancel: {
            control.cancel()
        }
    }
}

extension CempalaError: LocalizedError {
    /// The cause and the next step.
    public var errorDescription: String? { parts.message }

    /// The `code` of the JSON reply, such as `invalid_input`.
    public var code: String { parts.code }
}
