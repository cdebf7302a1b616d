//! Compiles the API without protoc.

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["unskew/v1/jobs.proto"], ["proto"])?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names().btree_map(["."]);
    tonic_prost_build::configure().codec_path("crate::codec::Strict").compile_fds_with_config(descriptors, messages)?;
    Ok(())
}
