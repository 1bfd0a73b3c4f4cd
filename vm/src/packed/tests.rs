use super::*;

#[test]
fn every_operation_agrees_with_that_on_a_slice() {
    const BYTES: &[u8] = b"\0\x01@AZ[`az{\x7f\x80\xc1\xe1\xff";
    let cases =
        (0..=20).flat_map(|length| (0..=length).flat_map(move |split| (0..60).map(move |seed| (length, split, seed))));
    for (length, split, seed) in cases {
        let text: Vec<u8> = (0..length).map(|index| BYTES[(seed + index * (seed / 15)) % BYTES.len()]).collect();
        let (head, tail) = text.split_at(split);
        let joined = Packed::new(head).zip(Packed::new(tail)).and_then(|(head, tail)| head.join(tail));
        assert_eq!(joined, Packed::new(&text));

        let mut out = head.to_vec();
        append(&mut out, tail);
        append_repeated(&mut out, b'-', text.len());
        assert_eq!(out, [&text[..], &vec![b'-'; text.len()]].concat());

        let Some(packed) = joined else { continue };
        assert_eq!(Some(packed.lowercase()), Packed::new(&text.to_ascii_lowercase()));
        assert_eq!(Some(packed.uppercase()), Packed::new(&text.to_ascii_uppercase()));
        assert_eq!(Some(packed.reversed()), Packed::new(&text.iter().rev().copied().collect::<Vec<u8>>()));
        for &byte in BYTES {
            assert_eq!(packed.position(byte), text.iter().position(|&other| other == byte));
        }
    }
}
