// Panics through watched functions, and prints how many values were dropped on the way.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Relaxed);
    }
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    let _guard = Guard;
    if depth == 0 {
        panic!("at the bottom");
    }
    descend(depth - 1) + DROPPED.load(Relaxed)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let threads: Vec<_> = (0..4).map(|depth| std::thread::spawn(move || descend(depth))).collect();
    let panicked = threads.into_iter().filter_map(|thread| thread.join().err()).count();
    let caught = std::panic::catch_unwind(|| descend(4)).is_err();
    println!("fact panics {}", panicked + caught as usize);
    println!("fact dropped {}", DROPPED.load(Relaxed));
}
