// Atomic operations on device or shared memory. Those that change a value return the old one.
// None orders other accesses, except `acquire` and `publish`.
#pragma once

#include "kernels/prelude.h"

#ifdef __CUDACC__
typedef unsigned long long atomic_word;
INLINE u32 atomic_peek_u32(const u32 *at) { return *(const volatile u32 *)at; }
INLINE u64 atomic_peek_u64(const u64 *at) { return *(const volatile u64 *)at; }
// A peek that the multiprocessor's own cache may answer, with any value that was ever there.
INLINE u64 atomic_glance_u64(const u64 *at) {
    u64 value;
    asm volatile("ld.global.ca.u64 %0, [%1];" : "=l"(value) : "l"(at));
    return value;
}
INLINE u32 atomic_add_u32(u32 *at, u32 value) { return atomicAdd(at, value); }
INLINE u64 atomic_add_u64(u64 *at, u64 value) { return atomicAdd((atomic_word *)at, value); }
INLINE void atomic_add_f64(f64 *at, f64 value) { atomicAdd(at, value); }
INLINE void atomic_or_u32(u32 *at, u32 bits) { atomicOr(at, bits); }
INLINE void atomic_or_u64(u64 *at, u64 bits) { atomicOr((atomic_word *)at, bits); }
INLINE void atomic_xor_u64(u64 *at, u64 bits) { atomicXor((atomic_word *)at, bits); }
INLINE void atomic_max_u64(u64 *at, u64 value) { atomicMax((atomic_word *)at, value); }
// Adds one. Lanes that meet at a counter go to it once.
template <typename T> INLINE T atomic_count(T *at) {
    u32 peers = __match_any_sync(__activemask(), (atomic_word)at);
    u32 before = __popc(peers & ((1U << threadIdx.x % 32) - 1));
    T first = before ? 0 : atomicAdd(at, (T)__popc(peers));
    return __shfl_sync(peers, first, __ffs((int)peers) - 1) + before;
}
INLINE u32 atomic_count_u32(u32 *at) { return atomic_count(at); }
INLINE u64 atomic_count_u64(u64 *at) { return atomic_count((atomic_word *)at); }
// Stores `value` only over a zero.
INLINE u32 atomic_claim_u32(u32 *at, u32 value) { return atomicCAS(at, 0, value); }
INLINE u64 atomic_claim_u64(u64 *at, u64 value) { return atomicCAS((atomic_word *)at, 0, value); }
INLINE u32 atomic_acquire_u32(const u32 *at) {
    u32 value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    return value;
}
INLINE void atomic_publish_u32(u32 *at, u32 value) {
    asm volatile("st.release.gpu.u32 [%0], %1;" : : "l"(at), "r"(value) : "memory");
}
INLINE u64 atomic_acquire_u64(const u64 *at) {
    u64 value;
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
    return value;
}
INLINE void atomic_publish_u64(u64 *at, u64 value) {
    asm volatile("st.release.gpu.u64 [%0], %1;" : : "l"(at), "l"(value) : "memory");
}
INLINE bool atomic_replace_u64(u64 *at, u64 *expected, u64 value) {
    u64 wanted = *expected;
    *expected = atomicCAS((atomic_word *)at, wanted, value);
    return *expected == wanted;
}
#else
// NOLINTBEGIN(readability-non-const-parameter): the builtins write through `at`
INLINE u32 atomic_peek_u32(const u32 *at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
INLINE u64 atomic_peek_u64(const u64 *at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
INLINE u32 atomic_add_u32(u32 *at, u32 value) {
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}
INLINE u64 atomic_add_u64(u64 *at, u64 value) {
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}
INLINE void atomic_or_u32(u32 *at, u32 bits) { __atomic_fetch_or(at, bits, __ATOMIC_RELAXED); }
INLINE void atomic_or_u64(u64 *at, u64 bits) { __atomic_fetch_or(at, bits, __ATOMIC_RELAXED); }
INLINE void atomic_xor_u64(u64 *at, u64 bits) { __atomic_fetch_xor(at, bits, __ATOMIC_RELAXED); }
INLINE u64 atomic_glance_u64(const u64 *at) { return atomic_peek_u64(at); }
INLINE u32 atomic_count_u32(u32 *at) { return atomic_add_u32(at, 1); }
INLINE u64 atomic_count_u64(u64 *at) { return atomic_add_u64(at, 1); }
INLINE bool atomic_replace_u64(u64 *at, u64 *expected, u64 value) {
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}
INLINE void atomic_add_f64(f64 *at, f64 value) {
    u64 old = atomic_peek_u64((u64 *)at);
    while (!atomic_replace_u64((u64 *)at, &old, f64_bits(f64_of_bits(old) + value))) continue;
}
INLINE void atomic_max_u64(u64 *at, u64 value) {
    u64 old = atomic_peek_u64(at);
    while (old < value && !atomic_replace_u64(at, &old, value)) continue;
}
INLINE u32 atomic_claim_u32(u32 *at, u32 value) {
    u32 old = 0;
    __atomic_compare_exchange_n(at, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return old;
}
INLINE u64 atomic_claim_u64(u64 *at, u64 value) {
    u64 old = 0;
    atomic_replace_u64(at, &old, value);
    return old;
}
INLINE u32 atomic_acquire_u32(const u32 *at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
INLINE void atomic_publish_u32(u32 *at, u32 value) {
    __atomic_store_n(at, value, __ATOMIC_RELEASE);
}
INLINE u64 atomic_acquire_u64(const u64 *at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
INLINE void atomic_publish_u64(u64 *at, u64 value) {
    __atomic_store_n(at, value, __ATOMIC_RELEASE);
}
// NOLINTEND(readability-non-const-parameter)
#endif
