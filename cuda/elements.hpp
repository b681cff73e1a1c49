// The elements of NumPy's types, and their sums. None of it needs CUDA, so the tests run the same code on the CPU.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels.hpp"
#include "matrix.hpp"

namespace matsum {

struct Flag {
  std::uint8_t value;
  MATSUM_ANYWHERE Flag operator+(Flag other) const { return {std::uint8_t((value | other.value) != 0)}; }
};

template <class To, class From>
MATSUM_ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// IEEE binary16. As in NumPy, a sum is made in float32 and rounded to the nearest, ties to even.
struct Half {
  std::uint16_t bits;

  MATSUM_ANYWHERE float value() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    // A float32 has 13 more bits of fraction, and an exponent that is biased by 112 more.
    const std::uint32_t wide = magnitude >= 0x7c00   ? magnitude << 13 | 0x7f800000U
                               : magnitude >= 0x0400 ? (magnitude << 13) + (112U << 23)
                                                     : same_bits<std::uint32_t>(float(magnitude) / (1 << 24));
    return same_bits<float>(wide | (bits & 0x8000U) << 16);
  }

  MATSUM_ANYWHERE static Half nearest(float value) {
    const auto all = same_bits<std::uint32_t>(value);
    const std::uint32_t wide = all & 0x7fffffffU;
    std::uint32_t narrow = 0;
    if (wide > 0x7f800000U) {
      narrow = 0x7e00 | (wide >> 13 & 0x3ff);
    } else if (wide >= 113U << 23) {
      narrow = least((wide - (112U << 23) + 0xfff + (wide >> 13 & 1)) >> 13, 0x7c00);
    } else {
      // Beside 0.5 a float32 counts in steps of 2^-24, as the smallest halves do, so this sum rounds it.
      narrow = same_bits<std::uint32_t>(same_bits<float>(wide) + 0.5F) - same_bits<std::uint32_t>(0.5F);
    }
    return {std::uint16_t(narrow | (all >> 16 & 0x8000))};
  }

  MATSUM_ANYWHERE Half operator+(Half other) const { return nearest(value() + other.value()); }
};

template <class Part>
struct Complex {
  Part real;
  Part imaginary;
  MATSUM_ANYWHERE Complex operator+(const Complex& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
};

template <class T>
constexpr Type type_of() {
  if (std::is_same_v<T, Flag>) return {'b', 1};
  if (std::is_integral_v<T>) return {std::is_signed_v<T> ? 'i' : 'u', sizeof(T)};
  return {std::is_floating_point_v<T> || std::is_same_v<T, Half> ? 'f' : 'c', sizeof(T)};
}

// The size of one number of an element.
constexpr std::size_t part_size(Type type) { return type.kind == 'c' ? type.size / 2 : type.size; }

// No GPU has C's long double, which is what NumPy calls float128.
constexpr bool gpu_can_sum(Type type) { return part_size(type) <= 8; }

// The type of a + b, by NumPy's rules.
constexpr Type type_of_sum(Type a, Type b) {
  if (a.kind == 'b' || b.kind == 'b') return a.kind == 'b' ? b : a;
  if (a.kind == b.kind) return a.size > b.size ? a : b;
  const auto is_integer = [](Type type) { return type.kind == 'i' || type.kind == 'u'; };
  if (is_integer(a) && is_integer(b)) {
    const std::size_t size = a.kind == 'i' ? std::max(a.size, 2 * b.size) : std::max(2 * a.size, b.size);
    return size > 8 ? Type{'f', 8} : Type{'i', size};
  }
  const auto float_size = [=](Type type) {
    return is_integer(type) ? std::min<std::size_t>(2 * type.size, 8) : part_size(type);
  };
  const std::size_t size = std::max(float_size(a), float_size(b));
  return a.kind == 'c' || b.kind == 'c' ? Type{'c', 2 * size} : Type{'f', size};
}

template <class... Elements, class Work>
void with_one_of(Type type, Work work) {
  const bool is_known = ((type == type_of<Elements>() && (work(Elements{}), true)) || ...);
  if (!is_known) throw Failure("this machine has no " + type.name());
}

// Calls `work` with a zero of that type.
template <class Work>
void with_value(Type type, Work work) {
  with_one_of<Flag, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t,
              std::uint64_t, Half, float, double, long double, Complex<float>, Complex<double>, Complex<long double>>(
      type, work);
}

// Unsigned sums wrap around, as NumPy's signed ones do too.
constexpr Type type_to_sum_in(Type type) { return {type.kind == 'i' ? 'u' : type.kind, type.size}; }

// Calls `work` with a zero of the type that such sums are made in.
template <class Work>
void with_element(Type type, Work work) {
  with_one_of<Flag, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Half, float, double, long double,
              Complex<float>, Complex<double>, Complex<long double>>(type_to_sum_in(type), work);
}

// Between a type and a wider one.
template <class To, class From>
To element_from(From from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_same_v<From, Flag>) {
    return element_from<To>(int(from.value != 0));
  } else if constexpr (std::is_same_v<From, Half>) {
    return element_from<To>(from.value());
  } else if constexpr (type_of<From>().kind == 'c') {
    return {from.real, from.imaginary};
  } else if constexpr (type_of<To>().kind == 'c') {
    return {decltype(To::real)(from), 0};
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half::nearest(float(from));
  } else {
    return To(from);
  }
}

}  // namespace matsum
