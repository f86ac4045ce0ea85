"""The pointwise operators. One row serves every variant, dtype and layout, fused or not."""

from dataclasses import dataclass, field
from enum import Flag, auto


class Dtypes(Flag):
    BOOL = auto()
    INTEGER = auto()
    FLOAT = auto()


BOOL, INTEGER, FLOAT = Dtypes
INTEGRAL, NUMBER, ANY = BOOL | INTEGER, INTEGER | FLOAT, BOOL | INTEGER | FLOAT


@dataclass
class Row:
    """The first row that fits a call computes it. If none does, the call falls back to the CPU."""

    # Names of functional variants, separated by spaces.
    operators: str
    # What the inputs may be promoted to.
    dtypes: Dtypes
    # In the kernel dialect, over the schema's arguments. A number with a point has the type T.
    expression: str
    # A C++ condition on the arguments that are not tensors.
    when: str = "true"
    # C++ expressions for further scalars, or for optional ones.
    scalars: dict[str, str] = field(default_factory=dict)
    # The result is bool.
    test: bool = False
    # The argument that must not be zero.
    divisor: str = ""


_SAME_NAME = (
    "acos acosh asin asinh atan atanh cos cosh erf erfc erfinv exp exp2 expm1 lgamma log log10 "
    "log1p log2 sigmoid sin sinh sqrt tan tanh"
)
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_POWERS = {
    "2": "self * self",
    "3": "self * self * self",
    "0.5": "m_sqrt(self)",
    "-0.5": "1 / m_sqrt(self)",
    "-1": "1 / self",
    "-2": "1 / (self * self)",
}
_SCALE = {"scale": "std::pow(10.0, std::abs(decimals))"}
_TRUNC, _FLOOR = 'rounding_mode == "trunc"', 'rounding_mode == "floor"'
_EXACT, _TANH = 'approximate == "none"', 'approximate == "tanh"'

# The polynomial of degree 1 of each kind.
_CHEBYSHEV = {"t": "{0}", "u": "2 * {0}", "v": "2 * {0} - 1", "w": "2 * {0} + 1"}
_CHEBYSHEV_DOMAINS = {"chebyshev": "x", "shifted_chebyshev": "(2 * x - 1)"}


# fmt: off
ROWS = [
    # Arithmetic
    Row("add.Tensor", ANY, "m_add(self, other)", when="is(alpha, 1)"),
    Row("add.Tensor", ANY, "m_fma(other, alpha, self)"),
    Row("sub.Tensor", NUMBER, "m_sub(self, other)", when="is(alpha, 1)"),
    Row("sub.Tensor", NUMBER, "m_fma(other, m_neg(alpha), self)"),
    Row("mul.Tensor", ANY, "m_mul(self, other)"),
    Row("div.Tensor", FLOAT, "self / other"),
    Row("div.Tensor_mode", FLOAT, "self / other", when="!rounding_mode"),
    Row("div.Tensor_mode", FLOAT, "m_div_trunc(self, other)", when=_TRUNC),
    Row("div.Tensor_mode", FLOAT, "m_div_floor(self, other)", when=_FLOOR),
    Row("div.Tensor_mode", INTEGER, "m_div_trunc(self, other)", when=_TRUNC, divisor="other"),
    Row("div.Tensor_mode", INTEGER, "m_div_floor(self, other)", when=_FLOOR, divisor="other"),
    Row("floor_divide", FLOAT, "m_div_floor(self, other)"),
    Row("floor_divide", INTEGER, "m_div_floor(self, other)", divisor="other"),
    Row("fmod.Tensor", FLOAT, "m_fmod(self, other)"),
    Row("fmod.Tensor", INTEGER, "m_fmod(self, other)", divisor="other"),
    Row("remainder.Tensor", FLOAT, "m_remainder(self, other)"),
    Row("remainder.Tensor", INTEGER, "m_remainder(self, other)", divisor="other"),
    Row("neg", NUMBER, "m_neg(self)"),
    Row("abs", NUMBER, "m_abs(self)"),
    Row("sign sgn", ANY, "m_sign(self)"),
    Row("reciprocal", FLOAT, "1 / self"),
    Row("addcmul", NUMBER, "m_add(self, m_mul(m_mul(value, tensor1), tensor2))"),
    Row("addcdiv", FLOAT, "self + value * tensor1 / tensor2"),
    Row("lerp.Scalar lerp.Tensor", FLOAT, "m_lerp(self, end, weight)"),
    Row("gcd", INTEGER, "m_gcd(self, other)"),
    Row("lcm", INTEGER, "m_abs(m_mul(m_div_trunc(self, m_gcd(self, other)), other))"),
    *(Row("pow.Tensor_Scalar", FLOAT, f, when=f"is(exponent, {n})") for n, f in _POWERS.items()),
    Row("pow.Tensor_Scalar pow.Tensor_Tensor", ANY, "m_pow(self, exponent)"),

    # Rounding and representation
    *(Row(name, FLOAT, f"m_{name}(self)") for name in ("ceil", "floor", "trunc")),
    Row("round", FLOAT, "m_rint(self)"),
    Row("ceil floor trunc round", INTEGER, "self"),
    Row("round.decimals", FLOAT, "m_rint(self * scale) / scale", "decimals >= 0", _SCALE),
    Row("round.decimals", FLOAT, "m_rint(self / scale) * scale", scalars=_SCALE),
    Row("frac", FLOAT, "self - m_trunc(self)"),
    Row(
        "angle",
        FLOAT,
        "self != self ? self : m_copysign(1.0, self) < 0 ? PI : 0",
        when="NPU_ANGLE_HEEDS_SIGN_OF_ZERO",
    ),
    Row("angle", FLOAT, "self < 0 ? PI : self == self ? 0 : self"),
    Row("copysign.Tensor", FLOAT, "m_copysign(self, other)"),
    Row("nan_to_num", INTEGRAL, "self"),
    Row("nan_to_num", FLOAT,
        "self != self ? nan : self == INFINITY ? posinf : self == -INFINITY ? neginf : self",
        scalars={"nan": "nan.value_or(0)", "posinf": "posinf.value_or(largest(self))",
                 "neginf": "neginf.value_or(-largest(self))"}),

    # Bounds
    Row("maximum", ANY, "m_max(self, other)"),
    Row("minimum", ANY, "m_min(self, other)"),
    Row("fmax", ANY, "self > other || other != other ? self : other"),
    Row("fmin", ANY, "self < other || other != other ? self : other"),
    Row("clamp_min clamp_min.Tensor", ANY, "m_max(self, min)"),
    Row("clamp_max clamp_max.Tensor", ANY, "m_min(self, max)"),
    Row("clamp clamp.Tensor", ANY, "m_clamp(self, min, max)", when="given(min) && given(max)"),
    Row("clamp clamp.Tensor", ANY, "m_max(self, min)", when="given(min)"),
    Row("clamp clamp.Tensor", ANY, "m_min(self, max)", when="given(max)"),

    # Tests and logic
    *(Row(f"{name}.Tensor {name}.Scalar", ANY, f"self {symbol} other", test=True)
      for name, symbol in _COMPARISONS.items()),
    Row("isnan", ANY, "self != self", test=True),
    Row("isposinf", ANY, "self == INFINITY", test=True),
    Row("isneginf", ANY, "self == -INFINITY", test=True),
    Row("signbit", FLOAT, "m_copysign(m_abs(m_sign(self)) + 1, self) < 0", test=True),
    Row("signbit", INTEGRAL, "self < 0", test=True),
    Row("logical_not", ANY, "self == 0", test=True),
    Row("logical_and", ANY, "(self != 0) & (other != 0)", test=True),
    Row("logical_or", ANY, "(self != 0) | (other != 0)", test=True),
    Row("logical_xor", ANY, "(self != 0) ^ (other != 0)", test=True),
    Row("bitwise_not", BOOL, "!self"),
    Row("bitwise_not", INTEGER, "~self"),
    Row("bitwise_and.Tensor", INTEGRAL, "self & other"),
    Row("bitwise_or.Tensor", INTEGRAL, "self | other"),
    Row("bitwise_xor.Tensor", INTEGRAL, "self ^ other"),
    Row("bitwise_left_shift.Tensor __lshift__.Tensor", INTEGER, "m_shift_left(self, other)"),
    Row("bitwise_right_shift.Tensor __rshift__.Tensor", INTEGER, "m_shift_right(self, other)"),
    Row("heaviside", ANY, "self == 0 ? values : self > 0"),

    # Transcendental functions
    *(Row(name, FLOAT, f"m_{name}(self)") for name in _SAME_NAME.split()),
    Row("rsqrt", FLOAT, "1 / m_sqrt(self)"),
    Row("atan2", FLOAT, "m_atan2(self, other)"),
    Row("hypot", FLOAT, "m_hypot(self, other)"),
    Row("sinc", FLOAT, "self == 0 ? 1 : m_sin(PI * self) / (PI * self)"),
    Row("logaddexp", FLOAT, "m_logaddexp(self, other)"),
    Row("logaddexp2", FLOAT, "m_logaddexp2(self, other)"),
    Row("xlogy.Tensor", FLOAT, "self == 0 && other == other ? 0 : self * m_log(other)"),
    Row("special_xlog1py", FLOAT, "self == 0 && other == other ? 0 : self * m_log1p(other)"),
    Row("special_entr", FLOAT, "self == 0 ? 0 : self < 0 ? -INFINITY : -self * m_log(self)"),
    Row("logit", FLOAT, "m_logit(self)", when="!eps || *eps < 0"),
    Row("logit", FLOAT, "m_logit(self < eps ? eps : self > 1 - eps ? 1 - eps : self)"),
    Row("logit_backward", FLOAT, "self < 0 || self > 1 ? NAN : grad_output / (self * (1 - self))",
        when="!eps || *eps < 0"),
    Row("logit_backward", FLOAT,
        "self < eps || self > 1 - eps ? 0 : grad_output / (self * (1 - self))"),
    Row("sigmoid_backward", FLOAT, "grad_output * (1 - output) * output"),
    Row("tanh_backward", FLOAT, "grad_output * (1 - output * output)"),

    # Special functions
    Row("digamma", FLOAT, "rare_digamma(self)"),
    Row("polygamma", FLOAT, "rare_digamma(self)", when="n == 0"),
    Row("polygamma", FLOAT, "rare_polygamma(n, self)", when="n > 0", scalars={"n": "n"}),
    Row("special_zeta", FLOAT, "rare_zeta(self, other)"),
    Row("igamma", FLOAT, "rare_igamma(self, other, true)"),
    Row("igammac", FLOAT, "rare_igamma(self, other, false)"),
    Row("_standard_gamma_grad", FLOAT, "rare_gamma_slope(self, output)"),
    Row("_dirichlet_grad", FLOAT, "rare_beta_slope(alpha, total - alpha, x)"),
    *(Row(f"special_{name}", FLOAT, f"rare_{name}(self)")
      for name in ("erfcx", "log_ndtr", "ndtri")),
    Row("special_airy_ai", FLOAT, "rare_airy_ai(x)"),
    Row("special_spherical_bessel_j0", FLOAT,
        "x == 0 ? 1 : m_abs(x) == INFINITY ? 0 : m_sin(x) / x"),
    *(row for n, alias in enumerate(("i0", "special_i1")) for row in (
        Row(f"special_bessel_j{n}", FLOAT, f"rare_bessel_j({n}, self)"),
        Row(f"special_bessel_y{n}", FLOAT, f"rare_bessel_y({n}, self)"),
        Row(f"special_i{n}e", FLOAT, f"rare_scaled_bessel_i({n}, self)"),
        Row(f"special_modified_bessel_i{n} {alias}", FLOAT,
            f"rare_scaled_bessel_i({n}, self) * m_exp(m_abs(self))"),
        Row(f"special_scaled_modified_bessel_k{n}", FLOAT, f"rare_scaled_bessel_k({n}, x)"),
        Row(f"special_modified_bessel_k{n}", FLOAT,
            f"rare_scaled_bessel_k({n}, self) * m_exp(-self)"),
    )),
    *(Row(f"special_{family}_polynomial_{kind}", FLOAT,
          f"rare_chebyshev({x}, {first.format(x)}, to_i64(n))")
      for family, x in _CHEBYSHEV_DOMAINS.items() for kind, first in _CHEBYSHEV.items()),
    Row("special_hermite_polynomial_h", FLOAT, "rare_hermite(x, 2, to_i64(n))"),
    Row("special_hermite_polynomial_he", FLOAT, "rare_hermite(x, 1, to_i64(n))"),
    Row("special_laguerre_polynomial_l", FLOAT, "rare_laguerre(x, to_i64(n))"),
    Row("special_legendre_polynomial_p", FLOAT, "rare_legendre(x, to_i64(n))"),

    # Activations
    Row("relu", NUMBER, "self < 0 ? 0 : self"),
    Row("threshold", NUMBER, "self <= threshold ? value : self"),
    Row("threshold_backward", NUMBER, "self <= threshold ? 0 : grad_output"),
    Row("leaky_relu", FLOAT, "self > 0 ? self : self * negative_slope"),
    Row("leaky_relu_backward", FLOAT, "self > 0 ? grad_output : grad_output * negative_slope",
        when="!self_is_result || negative_slope.toDouble() >= 0"),
    Row("_prelu_kernel", FLOAT, "self > 0 ? self : self * weight"),
    Row("elu", FLOAT, "self < 0 ? m_expm1(self * input_scale) * (alpha * scale) : self * scale"),
    Row("elu_backward", FLOAT,
        "grad_output * (self_or_result <= 0"
        " ? input_scale * (alpha * scale) * m_exp(self_or_result * input_scale) : scale)",
        when="!is_result"),
    Row("elu_backward", FLOAT,
        "grad_output * (self_or_result <= 0"
        " ? input_scale * (self_or_result + alpha * scale) : scale)",
        when="alpha.toDouble() >= 0"),
    Row("gelu", FLOAT, "self * m_normal_cdf(self)", when=_EXACT),
    Row("gelu", FLOAT, "self * m_tanh_cdf(self)", when=_TANH),
    Row("gelu_backward", FLOAT, "grad_output * m_gelu_slope(self)", when=_EXACT),
    Row("gelu_backward", FLOAT, "grad_output * m_tanh_gelu_slope(self)", when=_TANH),
    Row("silu", FLOAT, "self * m_sigmoid(self)"),
    Row("silu_backward", FLOAT,
        "grad_output * m_sigmoid(self) * (1 + self * (1 - m_sigmoid(self)))"),
    Row("mish", FLOAT, "self * m_tanh(m_softplus(self))"),
    Row("mish_backward", FLOAT, "grad_output * m_mish_slope(self)"),
    Row("softplus", FLOAT, "self * beta > threshold ? self : m_softplus(self * beta) / beta"),
    Row("softplus_backward", FLOAT,
        "self * beta > threshold ? grad_output : grad_output * m_sigmoid(self * beta)"),
    Row("log_sigmoid_backward", FLOAT, "grad_output * m_sigmoid(-self)"),
    Row("hardtanh", FLOAT, "m_clamp(self, min_val, max_val)"),
    Row("hardtanh", INTEGER, "m_clamp(self, min_val, max_val)",
        when="self.is_signed() || (min_val.toLong() >= 0 && max_val.toLong() >= 0)"),
    Row("hardtanh_backward", FLOAT, "self <= min_val || self >= max_val ? 0 : grad_output"),
    Row("hardsigmoid", FLOAT, "m_clamp(self + 3, 0.0, 6.0) / 6"),
    Row("hardsigmoid_backward", FLOAT, "self > -3 && self < 3 ? grad_output / 6 : 0"),
    Row("hardswish", FLOAT, "self * m_clamp(self + 3, 0.0, 6.0) / 6"),
    Row("hardswish_backward", FLOAT,
        "self <= -3 ? 0 : self < 3 ? grad_output * (self / 3 + 0.5) : grad_output"),
    Row("hardshrink", FLOAT, "m_abs(self) <= lambd ? 0 : self"),
    Row("hardshrink_backward", FLOAT, "m_abs(self) <= lambd ? 0 : grad_out"),
    Row("softshrink", FLOAT, "m_abs(self) <= lambd ? self * 0 : self - m_copysign(lambd, self)",
        when="lambd.toDouble() >= 0 && lambd.toDouble() <= largest(self)"),
    Row("softshrink_backward", FLOAT, "m_abs(self) <= lambd ? 0 : grad_output"),
]
# fmt: on
