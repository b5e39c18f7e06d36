// The common subset of C and CUDA that everything in kernels/ is written in. NVRTC compiles these
// headers too, so under it they include nothing from the system.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#endif

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;
typedef u8 b8; // 0 or 1

// Borrowed bytes. `data` may be anything when `length` is 0. The whole aligned 8-byte words that
// hold the bytes can be read.
typedef struct __attribute__((aligned(16))) {
    const u8 *data;
    i64 length;
} str;

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define OUTLINE static __device__ __noinline__ __attribute__((unused))
#define TABLE static __device__ const __attribute__((unused))
#else
#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define TABLE static const __attribute__((unused))
#endif

// Each argument is evaluated once, so a call among them may recurse.
#ifdef __CUDACC__
template <class A, class B> __host__ __device__ __forceinline__ auto LESSER(A a, B b) {
    return a < b ? a : b;
}
template <class A, class B> __host__ __device__ __forceinline__ auto GREATER(A a, B b) {
    return a > b ? a : b;
}
#else
#define LESSER(a, b) PICK_IN_SCOPE(<, a, b, __COUNTER__)
#define GREATER(a, b) PICK_IN_SCOPE(>, a, b, __COUNTER__)
#define PICK_IN_SCOPE(is_before, a, b, scope) PICK(is_before, a, b, scope)
#define PICK(is_before, a, b, scope)                                                               \
    ({                                                                                             \
        __typeof__(1 ? +(a) : +(b)) first##scope = (a), second##scope = (b);                       \
        first##scope is_before second##scope ? first##scope : second##scope;                       \
    })
#endif

#define I32_MAX 0x7FFFFFFF
#define I32_MIN (-I32_MAX - 1)
#define I64_MAX 0x7FFFFFFFFFFFFFFFL
#define I64_MIN (-I64_MAX - 1)
#define I128_MAX ((i128)(~(u128)0 >> 1))
#define I128_MIN (-I128_MAX - 1)

INLINE str str_of(const u8 *data, i64 length) {
    str made = {data, length};
    return made;
}

#define REINTERPRET(name, to, from)                                                                \
    INLINE to name(from value) {                                                                   \
        to result;                                                                                 \
        memcpy(&result, &value, sizeof result);                                                    \
        return result;                                                                             \
    }
REINTERPRET(f32_bits, u32, f32)
REINTERPRET(f64_bits, u64, f64)
REINTERPRET(f32_of_bits, f32, u32)
REINTERPRET(f64_of_bits, f64, u64)
#undef REINTERPRET

// READ(pointer) loads from device memory that no running kernel writes. Saying so lets the GPU's
// compiler start many loads ahead of the stores between them.
#ifdef __CUDACC__
template <typename T> INLINE T read_only(const T *at) { return __ldg(at); }
INLINE i128 read_only(const i128 *at) {
    ulonglong2 halves = __ldg((const ulonglong2 *)at);
    return (i128)((u128)halves.y << 64 | halves.x);
}
INLINE str read_only(const str *at) {
    ulonglong2 halves = __ldg((const ulonglong2 *)at);
    return str_of((const u8 *)halves.x, (i64)halves.y);
}
INLINE u8 *in_device_memory(i64 address) {
    __builtin_assume(__isGlobal((u8 *)address));
    return (u8 *)address;
}
// Asks for memory to be brought to the device's shared cache. The address need not exist.
INLINE void prefetch_far(const void *at) { asm volatile("prefetch.global.L2 [%0];" : : "l"(at)); }
#define READ(at) read_only(at)
#define UNROLLED _Pragma("unroll")
#define UNROLLED_EVERYWHERE UNROLLED
#define UNROLLED_A_LITTLE _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")
#else
INLINE u8 *in_device_memory(i64 address) { return (u8 *)address; }
INLINE void prefetch_far(const void *at) { (void)at; }
#define READ(at) (*(at))
#define UNROLLED
#define UNROLLED_EVERYWHERE _Pragma("GCC unroll 80")
#define UNROLLED_A_LITTLE
#define ROLLED
#endif

// The counts of zeros need a bit to be set.
#ifdef __CUDACC__
INLINE int count_ones(u64 bits) { return __popcll(bits); }
INLINE int leading_zeros(u64 bits) { return __clzll((long long)bits); }
INLINE int trailing_zeros(u64 bits) { return __ffsll((long long)bits) - 1; }
#else
INLINE int count_ones(u64 bits) { return __builtin_popcountl(bits); }
INLINE int leading_zeros(u64 bits) { return __builtin_clzl(bits); }
INLINE int trailing_zeros(u64 bits) { return __builtin_ctzl(bits); }
#endif
