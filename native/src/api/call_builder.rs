//! Builders that end in a [`Call`](crate::Call).

/// Lets a builder with an `into_call` method be awaited or run wherever its `Call` can.
macro_rules! finishes_as_call {
    ($builder:ident $(<$param:ident>)? -> $output:ty) => {
        impl<$($param: Send + 'static,)? On> IntoFuture for $builder<$($param,)? On>
        where
            $crate::Call<$output, On>: IntoFuture,
        {
            type Output = <$crate::Call<$output, On> as IntoFuture>::Output;
            type IntoFuture = <$crate::Call<$output, On> as IntoFuture>::IntoFuture;

            fn into_future(self) -> Self::IntoFuture {
                self.into_call().into_future()
            }
        }

        #[cfg(feature = "sqlite")]
        impl<$($param: Send + 'static,)? Tx: $crate::api::caller_transaction::OwnConnection> $builder<$($param,)? &Tx> {
            /// Makes the call on your own connection, at once and with no runtime.
            pub fn run(self) -> $crate::Result<$output> {
                self.into_call().run()
            }
        }
    };
}

pub(crate) use finishes_as_call;
