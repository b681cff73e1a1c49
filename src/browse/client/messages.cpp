#include "browse/client/messages.hpp"

#include "base/job_fields.hpp"

namespace cjs {

CJS_FIELDS(PathOfJob, id, path, directory)
CJS_FIELDS(ListRequest, file, recursive)
CJS_FIELDS(ListedFile, name, mode, bytes, modified, cluster)
CJS_FIELDS(FileList, files, is_complete)
CJS_FIELDS(ReadRequest, file, stream, waits, offset, count)
CJS_FIELDS(FilePiece, stage, run, size, bytes, trouble)
CJS_FIELDS(GetRequest, file, destination, replaces)
CJS_FIELDS(GetNews, done_bytes, total_bytes, is_over, landed, troubles)
CJS_FIELDS(CleanRequest, clusters, jobs, cache, kept, stayed, saved)
CJS_FIELDS(Holding, cluster, kind, job, bytes, inodes)
CJS_FIELDS(CleanReport, held, saved_bytes, freed_bytes, troubles)

CJS_WIRE(ListRequest)
CJS_WIRE(FileList)
CJS_WIRE(ReadRequest)
CJS_WIRE(FilePiece)
CJS_WIRE(GetRequest)
CJS_WIRE(GetNews)
CJS_WIRE(CleanRequest)
CJS_WIRE(CleanReport)

}  // namespace cjs
