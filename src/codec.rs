//! Protobuf on the wire, except that a spec with unknown fields is refused.
//!
//! prost drops what it does not know, so an older coordinator would run a newer client's job without part of it.

use std::marker::PhantomData;

use prost::Name;
use prost::bytes::Buf;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic::{Code, Status};
use tonic_prost::ProstEncoder;
use tonic_types::{ErrorDetails, StatusExt};

use crate::v1::SubmitJobRequest;

pub struct Strict<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Strict<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Name + 'static, In: Name + Default + 'static> Codec for Strict<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(Default::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out, In: Name + Default> Decoder for Strict<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<In>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        if In::NAME == SubmitJobRequest::NAME
            && let Some(field) = crate::json::unknown_field::<In>(&bytes)
        {
            let version = env!("CARGO_PKG_VERSION");
            let message = format!("{field}: this coordinator, version {version}, does not know the field; upgrade it");
            let details = ErrorDetails::with_bad_request_violation(field, &message);
            return Err(Status::with_error_details(Code::InvalidArgument, message, details));
        }
        In::decode(bytes).map(Some).map_err(|error| Status::invalid_argument(error.to_string()))
    }
}
