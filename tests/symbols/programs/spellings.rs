use std::collections::HashMap;

fn sum<const N: usize, const ALL: bool>(bytes: [u8; N]) -> usize {
    bytes.iter().filter(|_| ALL).map(|byte| *byte as usize).sum()
}

fn größe(measure: &dyn Fn(u8) -> (u8, i8)) -> u8 {
    measure(1).0
}

fn main() {
    let sums = HashMap::from([(größe(&|byte| (byte, 1)), sum::<3, true>([1, 2, 3]))]);
    std::thread::spawn(move || println!("{sums:?}")).join().unwrap();
}
