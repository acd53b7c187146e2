fn main() {
    stopwatch::run();
}
