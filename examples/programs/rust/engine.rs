//! An engine as a separate program, by the protocol of docs/reference/programs.md. After `make`, try:
//!     finazsm compare program:./engine fused
//! It is long while a fast average of the closes is above a slow one, and short while it is below.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead};
use std::os::unix::fs::FileExt;

/// What follows `key` in a request. Its JSON has no spaces, so searching will do for a parser.
fn after<'a>(text: &'a str, key: &str) -> &'a str {
    text.split_once(key).unwrap_or_else(|| panic!("the request has no {key}")).1
}

/// The number, or the rest of a string, that follows `key`.
fn value<'a>(text: &'a str, key: &str) -> &'a str {
    after(text, key).split(['"', ',', ']', '}']).next().unwrap_or_default()
}

fn number(text: &str, key: &str) -> i64 {
    value(text, key).parse().unwrap_or_else(|_| panic!("{key} is no whole number"))
}

/// A plain mean of the first `period` prices, and the exponential average after that.
fn step(level: f64, price: i64, count: i64, period: i64) -> f64 {
    let weight = if count <= period { 1.0 / count as f64 } else { 2.0 / (period + 1) as f64 };
    level + (price as f64 - level) * weight
}

fn round_half_even(over: i64, under: i64) -> i64 {
    let (whole, twice_rest) = (over / under, 2 * (over % under));
    whole + i64::from(twice_rest > under || (twice_rest == under && whole % 2 == 1))
}

struct Loaded {
    open: Vec<i64>,
    close: Vec<i64>,
    fills: File,
}

fn load(request: &str) -> io::Result<Loaded> {
    let (bars, size) = (File::open(value(request, r#""bars":""#))?, 8 * number(request, r#""count":"#));
    // The file holds six columns: timestamp, open, high, low, close and volume.
    let column = |place: i64| -> io::Result<Vec<i64>> {
        let mut bytes = vec![0; size as usize];
        bars.read_exact_at(&mut bytes, (place * size) as u64)?;
        Ok(bytes.chunks_exact(8).map(|one| i64::from_le_bytes(one.try_into().unwrap())).collect())
    };
    let fills = OpenOptions::new().write(true).open(value(request, r#""fills":""#))?;
    Ok(Loaded { open: column(1)?, close: column(4)?, fills })
}

/// Appends five numbers to `fills` for each fill.
fn run(request: &str, data: &Loaded, fills: &mut Vec<u8>) {
    let (params, fee_bps) = (after(request, r#""params":"#), after(request, r#""fee_bps":"#));
    let (fast_period, slow_period) = (number(params, r#""fast":"#), number(params, r#""slow":"#));
    let (fee_over, fee_under) = (number(fee_bps, "["), number(fee_bps, ",") * 10_000);
    let units = number(request, r#""quantity":"#);
    let lag = usize::from(value(request, r#""execution":""#) == "next_open");
    let prices = if lag == 1 { &data.open } else { &data.close };

    let (mut fast, mut slow, mut held) = (0.0, 0.0, 0);
    for (bar, (&close, &price)) in (0..).zip(data.close.iter().zip(prices.iter().skip(lag))) {
        fast = step(fast, close, bar + 1, fast_period);
        slow = step(slow, close, bar + 1, slow_period);
        let side = match fast - slow {
            _ if bar < slow_period - 1 => 0,
            gap if gap > 1e-6 => 1,
            gap if gap < -1e-6 => -1,
            _ => held,
        };
        if side != held {
            let quantity = units * i64::abs(side - held);
            let fee = round_half_even(quantity * price * fee_over, fee_under);
            for field in [bar + lag as i64, side, quantity, price, fee] {
                fills.extend(field.to_le_bytes());
            }
            held = side;
        }
    }
}

fn main() -> io::Result<()> {
    // Rust flushes standard output at each newline.
    println!(concat!(
        r#"{{"protocol":1,"name":"Rust example","version":"1.0","one_thread":true,"#,
        r#""strategies":["ema-cross"],"runs":["next_open","same_close"]}}"#
    ));
    let (mut loaded, mut fills) = (None, Vec::new());
    for request in io::stdin().lock().lines() {
        let request = request?;
        if request.starts_with(r#"{"type":"load""#) {
            println!(r#"{{"loaded":{}}}"#, loaded.insert(load(&request)?).close.len());
        } else {
            let data = loaded.as_ref().expect("bars are loaded before a run");
            fills.clear();
            run(&request, data, &mut fills);
            data.fills.write_all_at(&fills, 0)?;
            println!(r#"{{"fills":{}}}"#, fills.len() / 40);
        }
    }
    Ok(())
}
