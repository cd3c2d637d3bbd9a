//! A client of the crate `ort`. Usage: embed MINILM TOKENS..., in the folder of the small models.
//! Each TOKENS is a sentence's ids, with commas between them.
//! It prints "fact" lines, which must be equal on any library, and "numbers" lines, which must be close.

use std::collections::BTreeMap;

use ort::environment::Environment;
use ort::memory::AllocationDevice;
use ort::session::builder::GraphOptimizationLevel;
use ort::session::Session;
use ort::value::{Map, MapValueType, Sequence, Tensor};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Prints a unit vector for each sentence: the mean of its tokens' states, padding left out.
fn embed(environment: &Environment, path: &str, sentences: &[Vec<i64>]) -> Outcome {
    let mut session = Session::builder(environment)?
        .with_optimization_level(GraphOptimizationLevel::Level3)?
        .with_intra_threads(1)?
        .commit_from_file(path)?;
    for port in session.inputs().iter().chain(session.outputs()) {
        println!("fact {} {:?}", port.name(), port.dtype());
    }
    println!("fact {:?}", session.metadata()?.producer());

    let length = sentences.iter().map(Vec::len).max().ok_or("no sentences")?;
    let shape = [sentences.len(), length];
    let padded = |of_token: fn(&i64) -> i64| {
        let rows = sentences
            .iter()
            .flat_map(|ids| (0..length).map(move |i| ids.get(i).map_or(0, of_token)));
        Tensor::from_array((shape, rows.collect::<Vec<_>>()))
    };
    let outputs = session.run(ort::inputs![
        "input_ids" => padded(|&id| id)?,
        "attention_mask" => padded(|_| 1)?,
        "token_type_ids" => padded(|_| 0)?,
    ])?;
    let (dims, states) = outputs["last_hidden_state"].try_extract_tensor::<f32>()?;
    let width = dims[2] as usize;
    for (ids, rows) in sentences.iter().zip(states.chunks(length * width)) {
        let sum_of = |i| (0..ids.len()).map(|token| rows[token * width + i]).sum();
        let sums: Vec<f32> = (0..width).map(sum_of).collect();
        let norm = sums.iter().map(|x| x * x).sum::<f32>().sqrt();
        let texts: Vec<String> = sums.iter().map(|x| (x / norm).to_string()).collect();
        println!("numbers {}", texts.join(" "));
    }
    Ok(())
}

fn open(environment: &Environment, path: &str) -> ort::Result<Session> {
    Session::builder(environment)?
        .with_intra_threads(1)?
        .commit_from_file(path)
}

/// The crate copies a tensor by running a model of its own, in the ORT format, through a binding.
fn copy_and_bind(environment: &Environment) -> Outcome {
    let x = Tensor::from_array(([1usize, 3], vec![1.0f32, 2.0, 3.0]))?;
    println!(
        "fact {:?}",
        x.to(AllocationDevice::CPU, 0)?.extract_tensor()
    );
    println!("fact {:?}", x.clone().extract_tensor());
    let integers = Tensor::from_array(([2usize], vec![4i64, 5]))?;
    println!("fact {:?}", integers.clone().extract_tensor());

    let mut session = open(environment, "affine.onnx")?;
    let mut binding = session.create_binding()?;
    binding.bind_input("x", &x)?;
    binding.bind_output_to_device("y", &session.allocator().memory_info())?;
    println!(
        "fact {:?}",
        session.run_binding(&binding)?["y"].try_extract_tensor::<f32>()?
    );
    println!(
        "fact {:?}",
        session
            .run(ort::inputs![integers])
            .err()
            .map(|error| error.code())
    );
    Ok(())
}

fn strings_and_maps(environment: &Environment) -> Outcome {
    let mut session = open(environment, "strings.onnx")?;
    let words = Tensor::from_string_array(([2usize], &["na", "ż"][..]))?;
    println!(
        "fact {:?}",
        session.run(ort::inputs![words])?["y"].try_extract_strings()?
    );

    let mut session = open(environment, "containers.onnx")?;
    let item = || Tensor::from_array(([1usize], vec![1.0f32]));
    let items = Sequence::new([item()?, item()?])?;
    let table = Map::<String, f32>::new([("a".to_string(), 0.25), ("b".to_string(), 0.75)])?;
    let options = ort::session::RunOptions::new()?
        .with_outputs(ort::session::OutputSelector::no_default().with("scores"));
    let outputs =
        session.run_with_options(ort::inputs!["items" => items, "table" => table], &options)?;
    for map in outputs["scores"].try_extract_sequence::<MapValueType<i64, f32>>()? {
        println!("fact {:?}", map.iter().collect::<BTreeMap<_, _>>());
    }
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let parse = |text: &String| text.split(',').map(str::parse).collect();
    let sentences = arguments[1..]
        .iter()
        .map(parse)
        .collect::<Result<Vec<Vec<i64>>, _>>()?;
    let environment = ort::init().with_telemetry(false).build()?;
    println!("runtime {}", ort::info());
    embed(&environment, &arguments[0], &sentences)?;
    copy_and_bind(&environment)?;
    strings_and_maps(&environment)
}
