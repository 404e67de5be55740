// Four threads add numbers under a mutex, keeping in step at a barrier.
// build: /usr/bin/rustc -O $SRC -o $OUT
use std::sync::{mpsc, Arc, Barrier, Mutex};
use std::thread;

fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let shared = Arc::new((Mutex::new(0), Barrier::new(4)));
    let (done, finished) = mpsc::channel();
    for _ in 0..4 {
        let (shared, done) = (shared.clone(), done.clone());
        thread::spawn(move || {
            for number in 0..rounds {
                *shared.0.lock().unwrap() += number;
                shared.1.wait();
            }
            done.send(()).unwrap();
        });
    }
    finished.iter().take(4).for_each(drop);
    println!("{}", shared.0.lock().unwrap());
}
