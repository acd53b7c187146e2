//! Counts the distinct words of a file, and writes the longest to another.

fn distinct(text: &str) -> usize {
    let mut seen: Vec<&str> = Vec::new();
    for word in text.split_whitespace() {
        if !seen.contains(&word) {
            seen.push(word);
        }
    }
    seen.len()
}

fn main() {
    let path = std::env::args().nth(1).unwrap();
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    println!("process {}", std::process::id());
    println!("{} words", distinct(&text));
    let longest = text.split_whitespace().max_by_key(|word| word.len());
    std::fs::write("longest.txt", longest.unwrap_or("")).unwrap();
}
