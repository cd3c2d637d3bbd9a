"""Runs operators of onnxruntime-extensions on whatever is `onnxruntime`, and prints the results.

The package's library keeps one API for the process, so each runtime needs a process of its own.
"""

import json

import numpy as np
import onnx
import onnxruntime
import onnxruntime_extensions as extensions

SENTENCES = np.array(["The cat sat.", "Unaffable cats, señor!"])
WORDS = "[UNK] [CLS] [SEP] [PAD] [MASK] the cat sat . , ! un ##aff ##able ##s senor"
PIECES = ["<|endoftext|>", *"Tacehst.Ġ", "at", "Ġc", "Ġcat", "he"]
MERGES = "#version: 0.2\na t\nĠ c\nĠc at\nh e"


@extensions.onnx_op(
    op_type="Reversed",
    inputs=[extensions.PyCustomOpDef.dt_float],
    outputs=[extensions.PyCustomOpDef.dt_float],
)
def reverse(x):
    return x[::-1].copy()


def run(model, *inputs):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(extensions.get_library_path())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def parse(graph, **attributes):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.contrib": 1]>'
    model = onnx.parser.parse_model(header + graph.replace("ext.", "ai.onnx.contrib."))
    for name, value in attributes.items():
        model.graph.node[0].attribute.append(onnx.helper.make_attribute(name, value))
    return model


def ask(name, *inputs, **attributes):
    """Through the package's own interface, which builds the model and the session."""
    outputs = extensions.OrtPyFunction.from_customop(name, cpu_only=True, **attributes)(*inputs)
    return outputs if isinstance(outputs, tuple) else [outputs]


picture = np.arange(8 * 6 * 3, dtype=np.uint8).reshape(8, 6, 3)
JOBS = {
    "BertTokenizer": lambda: run(
        parse(
            """g (string[1] x) => (int64[N] ids, int64[N] kinds, int64[N] mask) {
            ids, kinds, mask = ext.BertTokenizer<strip_accents = 1>(x)
        }""",
            vocab_file=WORDS.replace(" ", "\n"),
        ),
        SENTENCES[1:],
    ),
    "GPT2Tokenizer": lambda: ask(
        "GPT2Tokenizer",
        SENTENCES[:1],
        vocab=json.dumps({piece: index for index, piece in enumerate(PIECES)}),
        merges=MERGES,
    ),
    "strings": lambda: run(
        parse("""g (string[N] x) => (int64[A, 2] at, string[A] words, int64[2] s, int64[A] sizes)
            <string[1] space = {" "}, bool[1] skips = {1}> {
            upper = ext.StringUpper(x)
            same = Identity(upper)
            at, words, s = ext.StringSplit(same, space, skips)
            sizes = ext.StringLength(words)
        }"""),
        SENTENCES,
    ),
    "images": lambda: run(
        parse(
            """g (uint8[H, W, 3] x) => (uint8[H, W, 3] y, float[3] means)
            <int64[2] axes = {0, 1}> {
            file = com.microsoft.extensions.EncodeImage(x)
            y = com.microsoft.extensions.DecodeImage(file)
            wide = Cast<to = 1>(y)
            means = ReduceMean<keepdims = 0>(wide, axes)
        }""",
            format="png",
        ),
        picture,
    ),
    "Python": lambda: run(
        parse("g (float[N] x) => (float[N] y) { a = ext.Reversed(x) y = Sub(a, x) }"),
        np.array([1, 2, 4], np.float32),
    ),
    "an error": lambda: run(
        parse(
            "g (uint8[A, B, C] x) => (uint8[N] y) { y = com.microsoft.extensions.EncodeImage(x) }",
            format="png",
        ),
        picture[:, :, :2].copy(),
    ),
    "the runtime": lambda: [np.array(onnxruntime.InferenceSession.__module__.partition(".")[0])],
}


def outcome(job):
    try:
        return [output.tolist() for output in job()]
    except Exception as error:
        return str(error)


print(json.dumps({name: outcome(job) for name, job in JOBS.items()}))
