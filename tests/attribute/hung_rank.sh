#!/usr/bin/env bash
# One rank of a job that makes ten steps and hangs. It stands in for what needs a GPU: ProcessGroupNCCL, which
# writes its dump when its pipe is written to, and NCCL's RAS, which answers on a port of localhost.
#
#   hung_rank.sh DUMPS [RAS_REPORT]    DUMPS is a folder of dump_0, dump_1 and so on, or - for no pipe
set -eu
if [[ ${2:-} ]]; then
    # shellcheck disable=SC2016
    perl -MIO::Socket::INET -e '
        my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:28028", Listen => 1, ReuseAddr => 1) or exit;
        while (my $client = $server->accept) {
            while (<$client>) { last if /STATUS/; print $client "OK\n" }
            open my $report, "<", $ARGV[0];
            print {$client} readline $report;
        }' "$2" &
fi
pipe=$TORCH_NCCL_DEBUG_INFO_PIPE_FILE$SLURM_PROCID.pipe
[[ $1 == - ]] || { mkfifo "$pipe"; exec 3<>"$pipe"; }
for step in {1..10}; do
    ((SLURM_PROCID != 0)) || echo "step $step loss 2.5"
    sleep 0.1
done
touch "hangs.$SLURM_PROCID"
[[ $1 != - ]] || exec sleep 600
while read -r -u 3; do cp "$1/dump_$SLURM_PROCID" "$TORCH_FR_DUMP_TEMP_FILE$SLURM_PROCID"; done
