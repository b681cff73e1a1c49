#include "bank/client/messages.hpp"

#include "base/job_fields.hpp"

namespace cjs {

CJS_FIELDS(Column, name, type, detail)
CJS_FIELDS(Table, columns, rows)
CJS_FIELDS(BankCommand, action, account, names, owner, hours, from, until, first_default, job, note, grant, remove,
           after_entry, by, everyone)
CJS_FIELDS(BankAnswer, message, warnings, table, more_after_entry)
CJS_FIELDS(ReservationRequest, store, number, account, parts, walltime, rates, is_trial, has_site_names, can_wait)
CJS_FIELDS(Booking, account, projects, wait)
CJS_FIELDS(MeterReading, store, run, account, rates, cpu_milliseconds)
CJS_FIELDS(Usage, store, id, account, cluster, rate, seconds, gate_seconds, over, has_walltime)
CJS_FIELDS(NumberBlock, first, end)
CJS_FIELDS(LeaseRequest, store, least)
CJS_FIELDS(Lease, format, site, blocks, charged)
CJS_FIELDS(Publication, store, base, rows, removed)
CJS_FIELDS(ListingRequest, store, finished, subjobs, number)
CJS_FIELDS(GatewayHello, protocol, verb)

CJS_WIRE(BankCommand)
CJS_WIRE(BankAnswer)
CJS_WIRE(ReservationRequest)
CJS_WIRE(Booking)
CJS_WIRE(std::vector<Usage>)
CJS_WIRE(MeterReading)
CJS_WIRE(LeaseRequest)
CJS_WIRE(Lease)
CJS_WIRE(Publication)
CJS_WIRE(ListingRequest)
CJS_WIRE(GatewayHello)
CJS_WIRE(std::int64_t)
CJS_WIRE(std::vector<std::int64_t>)

}  // namespace cjs
