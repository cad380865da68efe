//! `wasm-bindgen --target web`, without the whole command line's dependencies.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, output, name] = &arguments[..] else {
        return Err("usage: quaystore-bindgen <input.wasm> <output folder> <name>".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(input).out_name(name).web(true)?.typescript(true).omit_default_module_path(true);
    Ok(bindgen.generate(output)?)
}
