use fixture::*;

const TEXT: &[u8] = b"123456789";
const CRC: u32 = 0xCBF4_3926;

#[test]
fn the_check_value_is_right() {
    assert_eq!(crc(TEXT), CRC);
    assert_eq!(crc(b""), 0);
}

#[test]
fn every_form_agrees() {
    assert_eq!(digest(TEXT), Digest(CRC));
    assert_eq!(Document::new(TEXT.to_vec()).crc(), CRC);
    assert_eq!(crc_of_buffer(&mut TEXT.to_vec()), CRC);
}

#[test]
fn a_summer_can_be_reused() {
    let mut summer = Summer::default();
    for (data, expected) in [(TEXT, CRC), (TEXT, CRC), (b"", 0)] {
        assert_eq!(summer.sum(data), expected);
        assert_eq!(summer.sum_mut(data), expected);
    }
}

#[test]
fn samples_start_at_zero() {
    assert_eq!(sample::bytes(1)[..3], [0, 1, 2]);
}
