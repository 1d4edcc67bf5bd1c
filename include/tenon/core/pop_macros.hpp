/// Restores what `push_macros.hpp` suspended.
#pragma pop_macro("min")
#pragma pop_macro("max")
#pragma pop_macro("slots")
#pragma pop_macro("signals")
#pragma pop_macro("emit")
