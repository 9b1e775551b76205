//! The benchmark baseline for large requests: prints the milliseconds needed to parse a file into a `Value`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

const ITERATION_COUNT: u32 = 50;

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::fs::read(std::env::args_os().nth(1).ok_or("usage: parse_value FILE")?)?;
    let start_time = Instant::now();
    for _ in 0..ITERATION_COUNT {
        black_box(serde_json::from_slice::<serde_json::Value>(black_box(&json))?);
    }
    println!("{}", (start_time.elapsed() / ITERATION_COUNT).as_secs_f64() * 1000.0);
    Ok(())
}
