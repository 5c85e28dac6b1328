//! The functions that allocate, map and free.

use super::row::rows;
use crate::event::MemoryKind::{
    self, Device, FineGrained, Imported, Managed, Opaque, Pinned, Registered, StreamOrdered, Variable,
    Virtual,
};
use crate::event::{Op, PoolOp, Release};

rows! { p;
    Allocate {
        215 hipMalloc(ptr, size) => allocate(p.result(ptr), size, Device);
        86 hipExtMallocWithFlags(ptr, sizeBytes, flags: u32) => allocate(p.result(ptr), sizeBytes, kind_of(flags));
        224 hipMallocPitch(ptr, pitch, width, height) =>
            allocate(p.result(ptr), p.result(pitch).max(width).saturating_mul(height), Device);
        229 hipMemAllocPitch(dptr, pitch, widthInBytes, height, elementSizeBytes) =>
            allocate(p.result(dptr), p.result(pitch).max(widthInBytes).saturating_mul(height), Device);
        216 hipMalloc3D(pitchedDevPtr, extent: [u64; 3]) => {
            let ([width, height, depth], made) = (extent, p.fields(pitchedDevPtr));
            allocate(made.result(0), made.result(8).max(width).saturating_mul(height).saturating_mul(depth), Device)
        };
        219 hipMallocAsync(dev_ptr, size, stream: Stream) => allocate(p.result(dev_ptr), size, StreamOrdered);
        220 hipMallocFromPoolAsync(dev_ptr, size, mem_pool, stream: Stream) =>
            allocate(p.result(dev_ptr), size, StreamOrdered);
        222 hipMallocManaged(dev_ptr, size, flags) => allocate(p.result(dev_ptr), size, Managed);

        197 hipHostMalloc(ptr, size, flags) => allocate(p.result(ptr), size, Pinned);
        193 hipHostAlloc(ptr, size, flags) => allocate(p.result(ptr), size, Pinned);
        461 hipExtHostAlloc(ptr, size, flags) => allocate(p.result(ptr), size, Pinned);
        221 hipMallocHost(ptr, size) => allocate(p.result(ptr), size, Pinned);
        228 hipMemAllocHost(ptr, size) => allocate(p.result(ptr), size, Pinned);

        218 hipMallocArray(array, desc, width, height, flags) => allocate(p.result(array), 0, Opaque);
        217 hipMalloc3DArray(array, desc, extent: [u64; 3], flags) => allocate(p.result(array), 0, Opaque);
        223 hipMallocMipmappedArray(mipmappedArray, desc, extent: [u64; 3], numLevels, flags) =>
            allocate(p.result(mipmappedArray), 0, Opaque);
        3 hipArrayCreate(pHandle, pAllocateArray) => allocate(p.result(pHandle), 0, Opaque);
        1 hipArray3DCreate(array, pAllocateArray) => allocate(p.result(array), 0, Opaque);
        300 hipMipmappedArrayCreate(pHandle, pMipmappedArrayDesc, numMipmapLevels) =>
            allocate(p.result(pHandle), 0, Opaque);
        230 hipMemCreate(handle, size, prop, flags) => allocate(p.result(handle), size, Opaque);

        // These give an address to memory that exists, or pin it.
        198 hipHostRegister(hostPtr, sizeBytes, flags) =>
            allocate(if p.has_succeeded() { hostPtr } else { 0 }, sizeBytes, Registered);
        238 hipMemMap(ptr, size, offset, handle, flags) =>
            allocate(if p.has_succeeded() { ptr } else { 0 }, size, Virtual);
        207 hipIpcOpenMemHandle(devPtr, handle: [u64; 8], flags) => allocate(p.result(devPtr), 0, Imported);
        247 hipMemPoolImportPointer(dev_ptr, mem_pool, export_data) => allocate(p.result(dev_ptr), 0, Imported);
        89 hipExternalMemoryGetMappedBuffer(devPtr, extMem, bufferDesc) =>
            allocate(p.result(devPtr), p.fields(bufferDesc).word(8).unwrap_or(0), Imported);
        189 hipGraphicsResourceGetMappedPointer(devPtr, size, resource) =>
            allocate(p.result(devPtr), p.result(size), Imported);
        111 hipGetSymbolAddress(devPtr, symbol) => allocate(p.result(devPtr), 0, Variable);
        304 hipModuleGetGlobal(dptr, bytes, hmod, name) => allocate(p.result(dptr), p.result(bytes), Variable);
        535 hipLibraryGetGlobal(dptr, bytes, library, name) => allocate(p.result(dptr), p.result(bytes), Variable);
        536 hipLibraryGetManaged(dptr, bytes, library, name) => allocate(p.result(dptr), p.result(bytes), Variable);
        15 hipCreateTextureObject(pTexObject, pResDesc, pTexDesc, pResViewDesc) => descriptor(p.result(pTexObject));
        353 hipTexObjectCreate(pTexObject, pResDesc, pTexDesc, pResViewDesc) => descriptor(p.result(pTexObject));
        14 hipCreateSurfaceObject(pSurfObject, pResDesc) => descriptor(p.result(pSurfObject));
    }
    Free {
        90 hipFree(ptr) => free(ptr, Release::Free);
        194 hipHostFree(ptr) => free(ptr, Release::Free);
        93 hipFreeHost(ptr) => free(ptr, Release::Free);
        91 hipFreeArray(array) => free(array, Release::Free);
        4 hipArrayDestroy(array) => free(array, Release::Free);
        94 hipFreeMipmappedArray(mipmappedArray) => free(mipmappedArray, Release::Free);
        301 hipMipmappedArrayDestroy(hMipmappedArray) => free(hMipmappedArray, Release::Free);
        92 hipFreeAsync(dev_ptr, stream: Stream) => free(dev_ptr, Release::FreeAsync);
        199 hipHostUnregister(hostPtr) => free(hostPtr, Release::Unregister);
        203 hipIpcCloseMemHandle(devPtr) => free(devPtr, Release::CloseImport);
        255 hipMemRelease(handle) => free(handle, Release::ReleaseHandle);
        35 hipDestroyTextureObject(textureObject) => free(textureObject, Release::ReleaseHandle);
        354 hipTexObjectDestroy(texObject) => free(texObject, Release::ReleaseHandle);
        34 hipDestroySurfaceObject(surfaceObject) => free(surfaceObject, Release::ReleaseHandle);
        258 hipMemUnmap(ptr, size) => Op::Free { address: ptr, bytes: size, how: Release::Unmap };
    }
    Tracked {
        195 hipHostGetDevicePointer(devPtr, hstPtr, flags) => Op::Alias { address: p.result(devPtr), host: hstPtr };
        249 hipMemPoolSetAttribute(mem_pool, attr: u32, value) => {
            const RELEASE_THRESHOLD: u32 = 4;
            (attr == RELEASE_THRESHOLD).then(|| Op::Pool(PoolOp::Keep { bytes: p.word(value).unwrap_or(0) }))
        };
        250 hipMemPoolTrimTo(mem_pool, min_bytes_to_hold) => Op::Pool(PoolOp::Trim { bytes: min_bytes_to_hold });
        241 hipMemPoolDestroy(mem_pool) => Op::Pool(PoolOp::Destroy);
    }
    Other {
        251 hipMemPrefetchAsync(dev_ptr, count, device, stream: Stream) => Op::Other;
        493 hipMemPrefetchAsync_v2(dev_ptr, count, location, flags, stream: Stream) => Op::Other;
        332 hipStreamAttachMemAsync(stream: Stream, dev_ptr, length, flags) => Op::Other;
        239 hipMemMapArrayAsync(mapInfoList, count, stream: Stream) => Op::Other;
        188 hipGraphicsMapResources(count, resources, stream: Stream) => Op::Other;
        191 hipGraphicsUnmapResources(count, resources, stream: Stream) => Op::Other;
    }
}

pub fn allocate(address: u64, bytes: u64, kind: MemoryKind) -> Op {
    Op::Allocate { address, bytes, kind }
}

pub fn free(address: u64, how: Release) -> Op {
    Op::Free { address, bytes: 0, how }
}

/// From the flags of `hipExtMallocWithFlags`.
fn kind_of(flags: u32) -> MemoryKind {
    const DEFAULT: u32 = 0;
    const CONTIGUOUS: u32 = 4;
    if matches!(flags, DEFAULT | CONTIGUOUS) { Device } else { FineGrained }
}

/// A texture or surface object is the address of its descriptor, in host memory that HIP has opened to the GPU.
fn descriptor(address: u64) -> Op {
    const IMAGE_DESCRIPTOR_BYTES: u64 = 48;
    allocate(address, IMAGE_DESCRIPTOR_BYTES, Variable)
}
