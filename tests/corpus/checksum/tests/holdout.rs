#[test]
fn a_long_input_is_right() {
    assert_eq!(fixture::crc(&[7; 5000]), 0x4F7D_9B7B, "WITHHELD-MARKER");
}
