#include "formats/identify.h"

/* How far into a file a clue is looked for. */
#define HEAD_BYTES 512

#define EXPORT_FROM_PYTORCH "; load it in PyTorch and export it with torch.onnx.export"
#define CONVERT_WITH_TF2ONNX "; convert it with tf2onnx"
#define PICKLE "a Python pickle; export what it holds with torch.onnx.export or skl2onnx"
#define UNPACK "; unpack it first"

typedef struct signature {
    size_t offset;
    const char *magic; /* the bytes at that offset */
    const char *clue;  /* what the head also contains */
    const char *verdict;
} signature;

/* In both tables the first match counts. */
static const signature binary_signatures[] = {
    {0, "PK\3\4", ".pkl", "a PyTorch checkpoint" EXPORT_FROM_PYTORCH},
    {0, "PK\3\4", "/data/", "a PyTorch checkpoint" EXPORT_FROM_PYTORCH},
    {0, "PK\3\4", "keras_version", "a Keras model" CONVERT_WITH_TF2ONNX},
    {0, "PK\3\4", "\x93NUMPY", "a NumPy .npz archive, which holds arrays and no graph"},
    {0, "PK\3\4", "", "a zip archive" UNPACK},
    {0, "\x80\2\x8a\nl\xfc\x9c", "", "a PyTorch checkpoint" EXPORT_FROM_PYTORCH},
    {0, "\x80\2", "", PICKLE},
    {0, "\x80\3", "", PICKLE},
    {0, "\x80\4", "", PICKLE},
    {0, "\x80\5", "", PICKLE},
    {0, "GGUF", "", "a GGUF file for llama.cpp; get an ONNX export of the same model"},
    {4, "TFL3", "", "a TensorFlow Lite model" CONVERT_WITH_TF2ONNX},
    {0, "\x89HDF\r\n", "", "an HDF5 file, such as a Keras model" CONVERT_WITH_TF2ONNX},
    {0, "\x93NUMPY", "", "a NumPy .npy array, which can be a model's input but holds no graph"},
    {0, "\x1f\x8b", "", "a gzip archive" UNPACK},
    {0,
     "\xfd"
     "7zXZ",
     "", "an xz archive" UNPACK},
    {0, "\x28\xb5\x2f\xfd", "", "a Zstandard archive" UNPACK},
    {0, "BZh", "1AY&SY", "a bzip2 archive" UNPACK},
    {257, "ustar", "", "a tar archive" UNPACK},
    {0, "\x89PNG", "", "a PNG image"},
    {0, "\xff\xd8\xff", "", "a JPEG image"},
};

#define DOWNLOAD_AGAIN "; download the file again from its direct link"
#define SAVE_AS_BINARY "; load it with the onnx package and save it as .onnx"

static const signature text_signatures[] = {
    {0, FR_GIT_LFS_MAGIC, "", FR_GIT_LFS_VERDICT},
    {0, "", "ir_version", "ONNX written as text" SAVE_AS_BINARY},
    {0, "{", "irVersion", "ONNX written as text" SAVE_AS_BINARY},
    {0, "<", "<net ", "an OpenVINO model; get the ONNX file that it was made from"},
    {0, "<", "", "an HTML or XML page, such as a server's error" DOWNLOAD_AGAIN},
    {0, "{", "", "JSON, such as a configuration or a server's error" DOWNLOAD_AGAIN},
    {0, "", "", "plain text, such as a server's error or a link to the real file"},
};

static bool contains(fr_string text, const char *clue) {
    while (text.size && !fr_text_starts_with(text, clue))
        text = fr_text_after(text, 1);
    return fr_text_starts_with(text, clue);
}

static const char *first_match(fr_string head, const signature *rows, size_t count) {
    for (const signature *row = rows; row < rows + count; row++)
        if (row->offset <= head.size &&
            fr_text_starts_with(fr_text_after(head, row->offset), row->magic) &&
            contains(head, row->clue))
            return row->verdict;
    return NULL;
}

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Bytes above ASCII pass, as UTF-8; the first character must be plain. */
static bool is_text(fr_string head) {
    for (size_t i = 0; i < head.size; i++)
        if ((uint8_t)head.data[i] < ' ' && !is_space(head.data[i]))
            return false;
    return !head.size || (uint8_t)head.data[0] < 0x7f;
}

/* The size of a JSON header in 8 bytes, then the header. */
static bool is_safetensors(fr_string head) {
    return head.size > 8 && head.data[8] == '{' && fr_little_endian(head.data, 8) <= UINT32_MAX;
}

const char *fr_identify(fr_string bytes) {
    fr_string head = {bytes.data, FR_MIN(bytes.size, HEAD_BYTES)};
    if (is_safetensors(head))
        return "a safetensors file, which holds weights and no graph; export the model with "
               "'optimum-cli export onnx' or torch.onnx.export";
    const char *verdict = first_match(head, binary_signatures, FR_COUNT_OF(binary_signatures));
    if (verdict)
        return verdict;
    if (fr_text_starts_with(head, "\xef\xbb\xbf"))
        head = fr_text_after(head, 3);
    while (head.size && is_space(head.data[0]))
        head = fr_text_after(head, 1);
    return is_text(head) ? first_match(head, text_signatures, FR_COUNT_OF(text_signatures)) : NULL;
}
