/// Suspends the macros of Qt and `<windows.h>` that Tenon's headers use as names. `pop_macros.hpp` restores them.
///
/// Each top-level header includes the two around its own includes, so neither has an include guard.
#pragma push_macro("min")
#undef min
#pragma push_macro("max")
#undef max
#pragma push_macro("slots")
#undef slots
#pragma push_macro("signals")
#undef signals
#pragma push_macro("emit")
#undef emit
