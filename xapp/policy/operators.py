"""The ONNX operators that a policy may use: those that end, repeat exactly, and work on plain tensors."""

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"

GROUPS = {
    "Arithmetic": "Abs Add Ceil Clip Div Exp Floor Log Max Mean Min Mod Mul Neg Pow Reciprocal Round Sign Sqrt Sub Sum",
    "Trigonometry": "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Sin Sinh Tan",
    "Activations": "Celu Elu Gelu HardSigmoid HardSwish Hardmax LeakyRelu LogSoftmax Mish PRelu Relu Selu Sigmoid "
    "Softmax Softplus Softsign Tanh ThresholdedRelu",
    "Layers": "AveragePool BatchNormalization Conv Einsum GRU Gemm GlobalAveragePool GlobalMaxPool "
    "InstanceNormalization LSTM LayerNormalization LpNormalization MatMul MaxPool RNN",
    "Logic": "And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Where Xor",
    "Reductions": "ArgMax ArgMin CumSum TopK " + " ".join(f"Reduce{kind}" for kind in _REDUCTIONS.split()),
    "Indexing": "Gather GatherElements GatherND OneHot ScatterElements ScatterND Slice Trilu",
    "Shapes": "Concat Expand Flatten Pad Reshape Shape Size Split Squeeze Tile Transpose Unsqueeze",
    "Values": "Cast CastLike Constant ConstantOfShape EyeLike Identity Range",
}

OPERATORS = frozenset(name for group in GROUPS.values() for name in group.split())

SHAPE_INPUTS = {
    **dict.fromkeys(["ConstantOfShape", "Range"], slice(None)),
    **dict.fromkeys(["Expand", "Reshape", "Slice", "Split", "Squeeze", "Tile", "TopK", "Unsqueeze"], slice(1, None)),
    **dict.fromkeys((f"Reduce{kind}" for kind in _REDUCTIONS.split()), slice(1, None)),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], slice(4, 5)),
    "OneHot": slice(1, 2),
    "Pad": slice(1, None, 2),
}
"""The inputs of an operator whose values set the shape of its output, or the number of its steps."""
