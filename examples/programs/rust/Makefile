engine: engine.rs
	rustc --edition 2021 -C opt-level=3 -o $@ engine.rs
