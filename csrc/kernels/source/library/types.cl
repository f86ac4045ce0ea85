// Each dtype's form in memory, and its conversions from and to the type that it is computed in.

typedef u8 stored_Bool;
typedef u8 stored_Byte;
typedef i8 stored_Char;
typedef i16 stored_Short;
typedef u16 stored_UInt16;
typedef i32 stored_Int;
typedef u32 stored_UInt32;
typedef i64 stored_Long;
typedef u16 stored_Half;
typedef u16 stored_BFloat16;
typedef float stored_Float;
#if HAS_FP64
typedef double stored_Double;
#endif

// C leaves a float that does not fit undefined. It becomes the lowest integer here, as on x86.
#define FLOAT_TO_INTEGER(T)                                                              \
  FN i32 to_i32(T a) { return (i32)(m_abs(a) < (T)0x1p31f ? a : (T)-0x1p31f); }          \
  FN i64 to_i64(T a) { return (i64)(m_abs(a) < (T)0x1p63f ? a : (T)-0x1p63f); }
FOR_FLOAT_TYPES(FLOAT_TO_INTEGER)
FN i32 to_i32(i32 a) { return a; }
FN i32 to_i32(i64 a) { return (i32)a; }
FN i64 to_i64(i32 a) { return a; }
FN i64 to_i64(i64 a) { return a; }

FN u16 float_to_bfloat16(float a) {
  const u32 bits = float_bits(a);
  return a != a ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#define encode_Bool(a) (u8)((a) != 0)
#define encode_Byte(a) (u8)to_i32(a)
#define encode_Char(a) (i8)to_i32(a)
#define encode_Short(a) (i16)to_i32(a)
#define encode_UInt16(a) (u16)to_i32(a)
#define encode_Int(a) to_i32(a)
#define encode_UInt32(a) (u32)to_i64(a)
#define encode_Long(a) to_i64(a)
#define encode_Half(a) float_to_half((float)(a))
#define encode_BFloat16(a) float_to_bfloat16((float)(a))
#define encode_Float(a) (float)(a)
#define encode_Double(a) (double)(a)

#define decode_Bool(a) (i32)((a) != 0)
#define decode_Byte(a) (i32)(a)
#define decode_Char(a) (i32)(a)
#define decode_Short(a) (i32)(a)
#define decode_UInt16(a) (i32)(a)
#define decode_Int(a) (a)
#define decode_UInt32(a) (i64)(a)
#define decode_Long(a) (a)
#define decode_Half(a) half_to_float(a)
#define decode_BFloat16(a) bits_float((u32)(a) << 16)
#define decode_Float(a) (a)
#define decode_Double(a) (a)
