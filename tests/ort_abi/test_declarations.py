"""The layer's declarations against ONNX Runtime's own header."""

import re

from ort_packages import LAYER, go_module, run

# C has no noexcept, which in C++ is part of a function's type.
PRELUDE = """
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#define noexcept
#include "onnxruntime_c_api.h"
"""

CHECK_SLOTS = """
template <class R, class... Parameters> R result_of(R (*)(Parameters...));
template <class Ours, class Real> constexpr bool stands_for =
    std::is_same<Ours, Real>::value ||
    (std::is_same<Ours, const void *>::value && std::is_pointer<Real>::value &&
     !std::is_same<Real, OrtStatus *>::value);

struct Api : OrtApi { OrtStatus *(*TheEntryOfVersion32)(); };
enum {
#define ENTRY_OF(result, name, ...) slot_##name,
#define ABSENT_OF(result, name) slot_##name,
#define NO_EFFECT(name) slot_##name,
#include "entries.inc"
    slot_count
};
static_assert(ORT_API_VERSION == 31 && sizeof(Api) == slot_count * sizeof(void *), "the count");

#define IN_PLACE(name) static_assert(offsetof(Api, name) == slot_##name * sizeof(void *), #name);
#define ENTRY_OF(result, name, ...) IN_PLACE(name) \\
    static_assert(std::is_same<decltype(Api::name), result (*)(__VA_ARGS__)>::value, #name);
#define ABSENT_OF(result, name) IN_PLACE(name) \\
    static_assert(stands_for<result, decltype(result_of(Api().name))>, #name);
#define NO_EFFECT(name) ABSENT_OF(OrtStatus *, name)
#include "entries.inc"
"""

SAME_FIELD = """
#define SAME_FIELD(Ours, Real, field) \\
    static_assert(std::is_same<decltype(Ours::field), decltype(Real::field)>::value, #field); \\
    static_assert(offsetof(Ours, field) == offsetof(Real, field), #field);
"""


def check(source, tmp_path):
    (tmp_path / "check.cc").write_text(PRELUDE + source)
    options = "-std=c++17", "-fsyntax-only", "-w"
    run("g++", *options, f"-I{LAYER}", "-isystem", go_module(), tmp_path / "check.cc")


def test_each_slot_has_its_position_and_signature(tmp_path):
    """A slot that is not served ignores its arguments, so its signature is its result."""
    check(CHECK_SLOTS, tmp_path)


def test_types_have_their_numbers_and_layouts(tmp_path):
    text = "".join(path.read_text() for path in sorted(LAYER.glob("*types.h")))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    numbers = re.findall(r"(\w+) = (-?\d+)", text)
    # C++ allows a typedef to be repeated, as long as it names the same type.
    callbacks = re.findall(r"typedef [\w *]+\(\*\w+\)\([^;]+;", text)
    structs = re.findall(r"struct (\w+) \{(.*?)\}", text, re.DOTALL)
    assert numbers
    assert callbacks
    assert structs

    lines = [f'static_assert({name} == {number}, "");' for name, number in numbers] + callbacks
    for struct, body in structs:
        lines.append(f"struct Our{struct} {{{body}}};")
        for declaration in body.split(";")[:-1]:
            field = re.search(r"(\w+)(\)\s*\(|$)", declaration)[1]
            lines.append(f"SAME_FIELD(Our{struct}, {struct}, {field})")
    check(SAME_FIELD + "\n".join(lines), tmp_path)
