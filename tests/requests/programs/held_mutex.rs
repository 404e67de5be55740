// Serves one request of its own, which waits for a mutex that the client's thread holds.
// build: /usr/bin/rustc -O $SRC -o $OUT
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Mutex;

static LEDGER: Mutex<u8> = Mutex::new(0);

fn has_waiter() -> bool {
    // The system call's number, and the mutex's word, which is its first.
    let futex = format!("202 {:p} ", &LEDGER);
    std::fs::read_dir("/proc/self/task").unwrap().any(|task| {
        std::fs::read_to_string(task.unwrap().path().join("syscall"))
            .map_or(false, |call| call.starts_with(&futex))
    })
}

fn main() {
    let path = std::env::args().nth(1).unwrap();
    let listener = UnixListener::bind(&path).unwrap();
    let held = LEDGER.lock().unwrap();
    let server = std::thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        connection.read_exact(&mut [0]).unwrap();
        let balance = *LEDGER.lock().unwrap();
        connection.write_all(&[balance]).unwrap();
    });
    let mut connection = UnixStream::connect(&path).unwrap();
    connection.write_all(b"?").unwrap();
    while !has_waiter() {
        std::thread::yield_now();
    }
    drop(held);
    connection.read_exact(&mut [0]).unwrap();
    server.join().unwrap();
}
