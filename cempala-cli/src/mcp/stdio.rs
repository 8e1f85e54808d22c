//! Standard input and output without a thread hop, whether the client passed pipes or socket pairs.

use tokio::io::{AsyncRead, AsyncWrite};

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(unix)]
pub fn open() -> (Input, Output) {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::net::UnixStream as BlockingStream;

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    fn socket(stream: BorrowedFd) -> std::io::Result<UnixStream> {
        let socket = BlockingStream::from(stream.try_clone_to_owned()?);
        // This fails for a terminal or a file, which must stay blocking.
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }

    fn input(stdin: BorrowedFd) -> Input {
        if let Ok(pipe) = stdin.try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd) {
            Box::new(pipe)
        } else if let Ok(socket) = socket(stdin) {
            Box::new(socket)
        } else {
            Box::new(tokio::io::stdin())
        }
    }

    fn output(stdout: BorrowedFd) -> Output {
        if let Ok(pipe) = stdout.try_clone_to_owned().and_then(pipe::Sender::from_owned_fd) {
            Box::new(pipe)
        } else if let Ok(socket) = socket(stdout) {
            Box::new(socket)
        } else {
            Box::new(tokio::io::stdout())
        }
    }

    (input(std::io::stdin().as_fd()), output(std::io::stdout().as_fd()))
}

#[cfg(not(unix))]
pub fn open() -> (Input, Output) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
