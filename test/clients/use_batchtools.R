# batchtools on one Torque array: a subjob that succeeds, one that fails, and one that is killed while it runs.
library(batchtools)
options(batchtools.verbose = FALSE)

writeLines(c(
  "#!/bin/sh",
  "#PBS -N <%= job.name %> -o <%= log.file %> -j oe -l nodes=1:ppn=1",
  "#PBS -t 1-<%= nrow(jobs) %>",
  "Rscript -e 'batchtools::doJobCollection(\"<%= uri %>\")'"
), "array.tmpl")
registry <- makeRegistry("registry")
registry$cluster.functions <- makeClusterFunctionsTORQUE("array.tmpl")

work <- function(task) switch(task, good = Sys.getenv("CJS_CLUSTER"), bad = stop("diverged"), endless = Sys.sleep(500))
ids <- batchMap(work, c("good", "bad", "endless"))
ids$chunk <- 1L
invisible(submitJobs(ids, resources = list(chunks.as.arrayjobs = TRUE)))
cat(sprintf("all succeeded %s\n", waitForJobs(1:2, sleep = 1)))
cat(sprintf("ran on %s\nfailure %s\n", loadResult(1), grepl("diverged", getErrorMessages(2)$message)))
while (nrow(findRunning(3)) == 0) Sys.sleep(1)
cat(sprintf("killed %s\n", killJobs(3)$killed))
