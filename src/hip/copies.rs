//! The functions that copy and fill.

use super::argument::Fields;
use super::row::{rows, stream_handle};
use super::transfer::Mode::{Async, Sync};
use super::transfer::{
    array, batched_3d, copy, copy_2d, device, driver_2d, driver_3d, fill, fill_2d, fill_3d, from, host, peer,
    peer_3d, runtime_3d, to, unstated, variable,
};
use crate::event::Op;

rows! { process;
    Copy {
        259 | 390 hipMemcpy(dst, src, sizeBytes, kind: u32) => copy(to(dst, kind), from(src, kind), sizeBytes, Sync);
        287 hipMemcpyWithStream(dst, src, sizeBytes, kind: u32, stream: Stream) =>
            copy(to(dst, kind), from(src, kind), sizeBytes, Sync);
        268 | 402 hipMemcpyAsync(dst, src, sizeBytes, kind: u32, stream: Stream) =>
            copy(to(dst, kind), from(src, kind), sizeBytes, Async);
        270 hipMemcpyDtoD(dst, src, sizeBytes) => copy(device(dst), device(src), sizeBytes, Sync);
        271 hipMemcpyDtoDAsync(dst, src, sizeBytes, stream: Stream) => copy(device(dst), device(src), sizeBytes, Async);
        272 hipMemcpyDtoH(dst, src, sizeBytes) => copy(host(dst), device(src), sizeBytes, Sync);
        273 hipMemcpyDtoHAsync(dst, src, sizeBytes, stream: Stream) => copy(host(dst), device(src), sizeBytes, Async);
        278 hipMemcpyHtoD(dst, src, sizeBytes) => copy(device(dst), host(src), sizeBytes, Sync);
        279 hipMemcpyHtoDAsync(dst, src, sizeBytes, stream: Stream) => copy(device(dst), host(src), sizeBytes, Async);
        282 hipMemcpyPeer(dst, dstDeviceId, src, srcDeviceId, sizeBytes) =>
            peer(copy(device(dst), device(src), sizeBytes, Sync));
        283 hipMemcpyPeerAsync(dst, dstDeviceId, src, srcDevice, sizeBytes, stream: Stream) =>
            peer(copy(device(dst), device(src), sizeBytes, Async));

        275 | 392 hipMemcpyFromSymbol(dst, symbol, sizeBytes, offset, kind: u32) =>
            copy(to(dst, kind), variable(symbol, offset), sizeBytes, Sync);
        276 | 405 hipMemcpyFromSymbolAsync(dst, symbol, sizeBytes, offset, kind: u32, stream: Stream) =>
            copy(to(dst, kind), variable(symbol, offset), sizeBytes, Async);
        285 | 391 hipMemcpyToSymbol(symbol, src, sizeBytes, offset, kind: u32) =>
            copy(variable(symbol, offset), from(src, kind), sizeBytes, Sync);
        286 | 406 hipMemcpyToSymbolAsync(symbol, src, sizeBytes, offset, kind: u32, stream: Stream) =>
            copy(variable(symbol, offset), from(src, kind), sizeBytes, Async);

        260 | 393 hipMemcpy2D(dst, dpitch, src, spitch, width, height, kind: u32) =>
            copy_2d(to(dst, kind).pitch(dpitch), from(src, kind).pitch(spitch), width, height, Sync);
        261 | 404 hipMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind: u32, stream: Stream) =>
            copy_2d(to(dst, kind).pitch(dpitch), from(src, kind).pitch(spitch), width, height, Async);
        280 hipMemcpyParam2D(pCopy) => driver_2d(process.fields(pCopy), Sync);
        281 hipMemcpyParam2DAsync(pCopy, stream: Stream) => driver_2d(process.fields(pCopy), Async);
        72 hipDrvMemcpy2DUnaligned(pCopy) => driver_2d(process.fields(pCopy), Sync);
        73 hipDrvMemcpy3D(pCopy) => driver_3d(process.fields(pCopy), Sync);
        74 hipDrvMemcpy3DAsync(pCopy, stream: Stream) => driver_3d(process.fields(pCopy), Async);
        266 | 395 hipMemcpy3D(p) => runtime_3d(process.fields(p), Sync);
        267 | 403 hipMemcpy3DAsync(p, stream: Stream) => runtime_3d(process.fields(p), Async);
        489 hipMemcpy3DPeer(p) => peer_3d(process.fields(p), Sync);
        490 hipMemcpy3DPeerAsync(p, stream: Stream) => peer_3d(process.fields(p), Async);

        269 hipMemcpyAtoH(dst, srcArray, srcOffset, count) => copy(host(dst), array(srcArray), count, Sync);
        449 hipMemcpyAtoHAsync(dstHost, srcArray, srcOffset, ByteCount, stream: Stream) =>
            copy(host(dstHost), array(srcArray), ByteCount, Async);
        277 hipMemcpyHtoA(dstArray, dstOffset, srcHost, count) => copy(array(dstArray), host(srcHost), count, Sync);
        450 hipMemcpyHtoAAsync(dstArray, dstOffset, srcHost, ByteCount, stream: Stream) =>
            copy(array(dstArray), host(srcHost), ByteCount, Async);
        446 hipMemcpyAtoD(dstDevice, srcArray, srcOffset, ByteCount) =>
            copy(device(dstDevice), array(srcArray), ByteCount, Sync);
        447 hipMemcpyDtoA(dstArray, dstOffset, srcDevice, ByteCount) =>
            copy(array(dstArray), device(srcDevice), ByteCount, Sync);
        448 hipMemcpyAtoA(dstArray, dstOffset, srcArray, srcOffset, ByteCount) =>
            copy(array(dstArray), array(srcArray), ByteCount, Sync);
        274 | 407 hipMemcpyFromArray(dst, srcArray, wOffset, hOffset, count, kind: u32) =>
            copy(to(dst, kind), array(srcArray), count, Sync);
        284 hipMemcpyToArray(dst, wOffset, hOffset, src, count, kind: u32) =>
            copy(array(dst), from(src, kind), count, Sync);
        262 | 394 hipMemcpy2DFromArray(dst, dpitch, src, wOffset, hOffset, width, height, kind: u32) =>
            copy_2d(to(dst, kind).pitch(dpitch), array(src), width, height, Sync);
        263 | 409 hipMemcpy2DFromArrayAsync(
            dst, dpitch, src, wOffset, hOffset, width, height, kind: u32, stream: Stream
        ) => copy_2d(to(dst, kind).pitch(dpitch), array(src), width, height, Async);
        264 | 408 hipMemcpy2DToArray(dst, wOffset, hOffset, src, spitch, width, height, kind: u32) =>
            copy_2d(array(dst), from(src, kind).pitch(spitch), width, height, Sync);
        265 | 410 hipMemcpy2DToArrayAsync(
            dst, wOffset, hOffset, src, spitch, width, height, kind: u32, stream: Stream
        ) => copy_2d(array(dst), from(src, kind).pitch(spitch), width, height, Async);
        451 hipMemcpy2DArrayToArray(dst, wOffsetDst, hOffsetDst, src, wOffsetSrc, hOffsetSrc, width, height, kind) =>
            copy_2d(array(dst), array(src), width, height, Sync);

        487 hipMemcpyBatchAsync(dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, failIdx, stream: Stream) =>
            batch(from_lists([dsts, srcs, sizes].map(|list| process.fields(list)), count), stream);
        0xffff hipExtMemcpyBatchAsync(
            dsts, srcs, sizes, sizesDst, waits, signals, count, attrs, attrsIdxs, numAttrs, stream: Stream
        ) => batch(from_lists([dsts, srcs, sizes].map(|list| process.fields(list)), count), stream);
        488 hipMemcpy3DBatchAsync(numOps, opList, failIdx, flags, stream: Stream) =>
            batch(process.fields(opList).elements(numOps, 112).map_while(batched_3d), stream);
    }
    Fill {
        288 | 396 hipMemset(dst, value, sizeBytes) => fill(dst, sizeBytes, 1, Sync);
        293 | 397 hipMemsetAsync(dst, value, sizeBytes, stream: Stream) => fill(dst, sizeBytes, 1, Async);
        298 hipMemsetD8(dest, value, count) => fill(dest, count, 1, Sync);
        299 hipMemsetD8Async(dest, value, count, stream: Stream) => fill(dest, count, 1, Async);
        294 hipMemsetD16(dest, value, count) => fill(dest, count, 2, Sync);
        295 hipMemsetD16Async(dest, value, count, stream: Stream) => fill(dest, count, 2, Async);
        296 hipMemsetD32(dest, value, count) => fill(dest, count, 4, Sync);
        297 hipMemsetD32Async(dst, value, count, stream: Stream) => fill(dst, count, 4, Async);
        289 | 398 hipMemset2D(dst, pitch, value, width, height) => fill_2d(dst, pitch, [width, 1], height, Sync);
        290 | 399 hipMemset2DAsync(dst, pitch, value, width, height, stream: Stream) =>
            fill_2d(dst, pitch, [width, 1], height, Async);
        // Unlike CUDA's, these take the width in bytes.
        478 hipMemsetD2D8(dst, dstPitch, value, width, height) => fill_2d(dst, dstPitch, [width, 1], height, Sync);
        479 hipMemsetD2D8Async(dst, dstPitch, value, width, height, stream: Stream) =>
            fill_2d(dst, dstPitch, [width, 1], height, Async);
        480 hipMemsetD2D16(dst, dstPitch, value, width, height) => fill_2d(dst, dstPitch, [width, 1], height, Sync);
        481 hipMemsetD2D16Async(dst, dstPitch, value, width, height, stream: Stream) =>
            fill_2d(dst, dstPitch, [width, 1], height, Async);
        482 hipMemsetD2D32(dst, dstPitch, value, width, height) => fill_2d(dst, dstPitch, [width, 1], height, Sync);
        483 hipMemsetD2D32Async(dst, dstPitch, value, width, height, stream: Stream) =>
            fill_2d(dst, dstPitch, [width, 1], height, Async);
        291 | 401 hipMemset3D(pitchedDevPtr: [u64; 4], value, extent: [u64; 3]) => fill_3d(pitchedDevPtr, extent, Sync);
        292 | 400 hipMemset3DAsync(pitchedDevPtr: [u64; 4], value, extent: [u64; 3], stream: Stream) =>
            fill_3d(pitchedDevPtr, extent, Async);
    }
}

fn batch(copies: impl Iterator<Item = Op>, stream: u64) -> Op {
    Op::Several { parts: copies.map(|copy| (stream_handle(stream), copy)).collect(), waits: false }
}

/// From arrays of destinations, sources and sizes.
fn from_lists(lists: [Fields<'_>; 3], count: u64) -> impl Iterator<Item = Op> {
    let [to, from, sizes] = lists.map(|list| list.elements(count, 8).map_while(|element| element.word(0)));
    to.zip(from).zip(sizes).map(|((to, from), bytes)| copy(unstated(to), unstated(from), bytes, Async))
}
