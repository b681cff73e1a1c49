#include "base/job_fields.hpp"
#include "stage/snapshot.hpp"

namespace cjs {

CJS_FIELDS(LocalFile, path, name, mode, size, modified, identity, settled, is_sparse, target, target_there, first_name,
           cksum)
CJS_FIELDS(Parcel, kind, files, name, size, cksum)
CJS_FIELDS(IgnoreRule, parts, directories_only, keeps)
CJS_FIELDS(Scope, roots, homes, secrets, beside)
CJS_FIELDS(StayedFile, job, path, cluster, remote, bytes, modified, mode)
CJS_FIELDS(SnapshotRecord::Part, path, origin, keys, rules, links)
CJS_FIELDS(SnapshotRecord, scope, parts, directories, stayed, notes)

CJS_WIRE(Parcel)
CJS_WIRE(SnapshotRecord)

}  // namespace cjs
