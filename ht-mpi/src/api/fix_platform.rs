//! Telling the engine at compile time which platform it runs on.

/// Names the one type of [`Platform`](ht_core::Platform) that a program gives to
/// [`Mpi::new`](crate::Mpi::new). The Cargo feature `fixed-platform` needs it, once in a program.
///
/// With link-time optimisation, the layout, the region and the features then cost no code if the
/// type's methods give constants. Without that feature, or with `std`, it changes nothing.
///
/// ```
/// ht_mpi::fix_platform!(ht_host::Host);
/// ```
#[macro_export]
macro_rules! fix_platform {
    ($platform:ty) => {
        const _: () = {
            use ::core::{any::TypeId, ptr::NonNull};

            #[unsafe(no_mangle)]
            fn ht_mpi_fix_platform_type() -> TypeId {
                TypeId::of::<$platform>()
            }

            #[unsafe(no_mangle)]
            fn ht_mpi_fix_platform_cast(at: NonNull<()>) -> NonNull<$crate::internal::AnyPlatform> {
                at.cast::<$platform>()
            }
        };
    };
}
