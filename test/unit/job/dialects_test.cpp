#include <catch2/catch.hpp>

#include "submit.hpp"

namespace cjs::test {
namespace {

constexpr std::int64_t kGigabyte = std::int64_t{1} << 30;
using Words = std::vector<std::string>;

TEST_CASE("one request in four dialects is one size") {
  const auto [dialect, header] = GENERATE(table<Dialect, std::string>({
      {Dialect::pbspro, "#PBS -N wave\n#PBS -l select=2:ncpus=4:mem=8GB,walltime=1:30:00\n#PBS -j oe\n"},
      {Dialect::torque, "#PBS -N wave\n#PBS -l nodes=2:ppn=4,mem=16gb -l walltime=90:00\n#PBS -j oe\n"},
      {Dialect::torque, "#PBS -N wave\n#PBS -l nodes=2:ppn=4,pmem=2gb -l walltime=5400\n#PBS -joe\n"},
      {Dialect::nqsv,
       "#PBS -N wave\n#PBS -b 2 # nodes\n#PBS --cpunum-lhost 4\n#PBS -j o\n"
       "#PBS -l elapstim_req=01:30:00,memsz_job=8GB\n"},
      {Dialect::nqs, "#@$-r wave\n# @$-lP 2 -c 4\n# QSUB -lM 8Gb -lT 1:30:00 -lt 10\n#@$-eo\n#@$\n#@$-r late\n"},
  }));
  const JobSpec job = job_of("#!/bin/sh\n" + header + "true\n");
  CAPTURE(header);
  CHECK(job.dialect == dialect);
  CHECK(job.name == "wave");
  CHECK(job.join == "oe");
  CHECK(job.resources.walltime == 5400);
  CHECK(job.resources.other.empty());
  REQUIRE(job.resources.chunks.size() == 1);
  CHECK(job.resources.chunks[0].count == 2);
  CHECK(job.resources.chunks[0].cpus == 4);
  CHECK(job.resources.chunks[0].memory_bytes == 8 * kGigabyte);
}

TEST_CASE("no amount is lost, wherever it is written") {
  const auto chunk = [](const std::string& header) { return job_of(header + "\n").resources.chunks.at(0); };
  CHECK(chunk("#PBS -l nodes=2:ppn=1:mem=1gb") == Chunk{.count = 2, .ranks = 1, .memory_bytes = kGigabyte});
  CHECK(chunk("#PBS -l nodes=1:ncpus=4").cpus == 4);
  CHECK(chunk("#PBS -l nodes=1:ppn=2:cpp=3") == Chunk{.cpus = 6, .ranks = 2});
  CHECK(chunk("#PBS -l nodes=2:ppn=8,mpiprocs=4,ompthreads=4") == Chunk{2, 8, 2, 4});
  CHECK(chunk("#PBS -l cpunum_job=2,ncpus=4").cpus == 4);
  CHECK(chunk("#@$-c 4 -lm 1gb").memory_bytes == 4 * kGigabyte);
  CHECK(chunk("#PBS -l nodes=1:ppn=2#fast#excl").other == StringMap{{"fast", ""}});
  CHECK(job_of("#PBS -l nodes=1:ppn=2#excl\n").resources.place == "excl");
}

TEST_CASE("NQSV starts the script on each node unless a topology is named") {
  CHECK(job_of("#PBS -b 2\n").once_per_node);
  CHECK(job_of("#PBS -b 2 -T distrib\n").once_per_node);
  CHECK_FALSE(job_of("#PBS -b 1\n").once_per_node);
  const JobSpec mpi = job_of("#PBS -b 2 -T openmpi\n#PBS --venode=8 --new-option=1\n");
  CHECK_FALSE(mpi.once_per_node);
  CHECK(mpi.native_options == Words{"-T", "openmpi", "--venode=8", "--new-option=1"});
}

TEST_CASE("NQSV's warning time is not taken for a resource") {
  const JobSpec job = job_of("#PBS -l elapstim_req=\"10:00,9:00\"\n");
  CHECK(job.resources.walltime == 600);
  CHECK(job.resources.other.empty());
  CHECK(job.native_options == Words{"-l", "elapstim_req=\"10:00,9:00\""});
}

TEST_CASE("a site's own resources are kept as typed") {
  const JobSpec gadi = job_of("#PBS -l ncpus=48,mem=190GB,wd\n#PBS -l storage=scratch/a00+gdata/a00\n");
  CHECK(gadi.resources.totals);
  CHECK(gadi.start_dir == "/home/me/run");
  CHECK(gadi.resources.other == StringMap{{"storage", "scratch/a00+gdata/a00"}});
  CHECK(job_with({"-l", "select=2:model=Rom,filesystems=home:eagle"}).resources.chunks[0].other.at("model") == "Rom");
  CHECK(job_with({"-l", "nodes=n7:ppn=2:bigmem"}).resources.chunks[0].other ==
        StringMap{{"bigmem", ""}, {"host", "n7"}});
}

TEST_CASE("arrays name their output as their own scheduler would") {
  const auto out = [](const std::string& script) { return output_paths(job_of(script), {7, 3}, "mars").out; };
  CHECK(out("#PBS -J 1-4\n") == "/home/me/run/job.sh.o7.3");
  CHECK(out("#PBS -J 1-4 -l nodes=1\n") == "/home/me/run/job.sh.o7.3");
  CHECK(out("#PBS -J 1-4 -o logs\n") == "/home/me/run/logs/7[3].mars.OU");
  CHECK(out("#PBS -J 1-4 -o ../^array_index^.out\n") == "/home/me/3.out");
  CHECK(out("#PBS -t 1,3\n") == "/home/me/run/job.sh.o7-3");
  CHECK(out("#PBS -t 1,3 -o out\n") == "/home/me/run/out-3");
  CHECK(out("#PBS -t 1,3 -o $HOME/$PBS_JOBNAME.$PBS_JOBID\n") == "/home/me/job.sh.7[3].mars");
  CHECK(out("#PBS -t 1,3 -o ${PBS_SUBREQNO}.out\n") == "/home/me/run/3.out");
  CHECK(out("#PBS -t 1,3 -o /dev/null\n").empty());
}

TEST_CASE("a script saved on another system is the same job") {
  const std::string clean = "#!/bin/sh\n#PBS -N wave\ncat <<END\nx\nEND\n";
  const std::string saved = GENERATE(as<std::string>(), "\xef\xbb\xbf#!/bin/sh\n#PBS -N wave\ncat <<END\nx\nEND\n",
                                     "#!/bin/sh\r\n#PBS -N wave\r\ncat <<END\r\nx\r\nEND\r\n",
                                     "#!/bin/sh\r#PBS -N wave\rcat <<END\rx\rEND\r");
  CHECK(job_of(saved).script == clean);
  CHECK(job_of(saved).name == "wave");
}

TEST_CASE("carriage returns that are data stay") {
  const std::string script = GENERATE(std::string("#!/bin/sh\ncat <<END\nx\r\nEND\n"), std::string("exit\n\0\r\n", 8));
  CHECK(job_of(script).script == script);
}

}  // namespace
}  // namespace cjs::test
