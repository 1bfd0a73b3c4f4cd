use super::*;
use crate::number::random::Xoshiro256;

fn shown(value: f64) -> String {
    let mut out = Vec::new();
    write_float(&mut out, value, Default::default());
    String::from_utf8(out).unwrap()
}

#[test]
fn floats_show_as_tostring_shows_them() {
    let cases = [
        (0.1, "0.1"),
        (-0.0, "-0.0"),
        (1e14, "1e+14"),
        (99_999_999_999_999.9, "1e+14"),
        (0.999_999_999_999_999, "1.0"),
        (0.0001, "0.0001"),
        (0.000_099_999_999_999_999_9, "0.0001"),
        (1.5e-5, "1.5e-05"),
        (5e-324, "4.9406564584125e-324"),
        (f64::NEG_INFINITY, "-inf"),
        (f64::NAN.copysign(-1.0), "-nan"),
    ];
    for (value, text) in cases {
        assert_eq!(shown(value), text);
    }
}

#[test]
fn the_quick_float_writer_rounds_as_the_general_one() {
    let mut random = Xoshiro256::new(1, 1);
    for _ in 0..30_000 {
        let value = (random.bits() >> random.up_to(63)) as f64
            / [2f64, 10.0][random.up_to(1) as usize].powi(random.up_to(40) as i32);
        let precision = random.up_to(19) as usize;
        let mut out = Vec::new();
        write_general(&mut out, value, precision + 1, false);
        assert_eq!(parse(&out).map(Number::to_float), format!("{value:.precision$e}").parse().ok(), "{value:e}");
    }
}

#[test]
fn integers_round_trip_through_text() {
    let mut random = Xoshiro256::new(2, 2);
    for value in (0..10_000).map(|_| random.bits() as i64 >> random.up_to(63)).chain([i64::MIN, i64::MAX]) {
        let mut out = Vec::new();
        write_integer(&mut out, value);
        assert_eq!(out, value.to_string().as_bytes());
        assert_eq!(parse(&out), Some(Number::Integer(value)));
    }
}

#[test]
fn numerals_follow_luas_rules() {
    let cases = [
        (" \x0b-0x10\n", Number::Integer(-16)),
        ("0xffffffffffffffffff", Number::Integer(-1)),
        ("9223372036854775808", Number::Float(2f64.powi(63))),
        ("+.5e1", Number::Float(5.0)),
        ("5.", Number::Float(5.0)),
        ("0x.8p1", Number::Float(1.0)),
        ("0x1.00000000000008p0", Number::Float(1.0)),
        ("0x1.00000000000008000000001p0", Number::Float(1.0 + f64::EPSILON)),
        ("0x1.8p-1075", Number::Float(5e-324)),
        ("0x1p99999999999999999999999", Number::Float(f64::INFINITY)),
    ];
    for (text, number) in cases {
        assert_eq!(parse(text.as_bytes()), Some(number), "{text}");
    }
    for text in ["", " ", "-", ".", "0x", "0x.", "0xp1", "1e", "0x1p", "inf", "nan", "--1", "- 1", "1 2", "1\0"] {
        assert_eq!(parse(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn mixed_comparisons_are_exact() {
    let edges = [0, 1 << 53, i64::MAX - 1024, i64::MAX, i64::MIN];
    let integers = || edges.into_iter().flat_map(|edge| (-2..=2).map(move |step| edge.saturating_add(step)));
    for (a, b) in integers().flat_map(|a| integers().map(move |b| (a, b as f64))) {
        let (integer, float, order) = (Number::Integer(a), Number::Float(b), i128::from(a).cmp(&(b as i128)));
        assert_eq!([less_than(integer, float), less_equal(integer, float)], [order.is_lt(), order.is_le()]);
        assert_eq!([less_than(float, integer), less_equal(float, integer)], [order.is_gt(), order.is_ge()]);
        assert_eq!(equal(integer, float), order.is_eq());
    }
}

#[test]
fn division_floors_and_remainders_take_the_divisors_sign() {
    assert_eq!([floor_div(-7, 2), floor_div(7, -2), floor_div(i64::MIN, -1)], [-4, -4, i64::MIN]);
    assert_eq!([floor_mod(-7, 2), floor_mod(7, -2), floor_mod(i64::MIN, -1)], [1, -1, 0]);
    assert_eq!(
        [float_mod(-7.0, 2.0), float_mod(5.5, -2.0), float_mod(-1.0, f64::INFINITY)],
        [1.0, -0.5, f64::INFINITY]
    );
    assert!(float_mod(-4.0, 2.0).is_sign_negative());
}
