# Runs a program under ptrace, and intercepts every exec by its descendants.
#
# The kernel stops a traced process after exec, before the new program's first instruction. A
# redirected process is never resumed: it stays as a placeholder while the program runs elsewhere,
# and then exits with that program's exit code.
package Tracer;
use strict;
use warnings;
BEGIN { require '/lorimer/lib/Ipc.pm' }

my ($TRACEME, $POKETEXT, $CONT, $SETOPTIONS, $GETREGSET) = (0, 4, 7, 0x4200, 0x4204);
my $TRACE_OPTIONS = 0x10001e;    # PTRACE_O_TRACE{FORK,VFORK,CLONE,EXEC} and PTRACE_O_EXITKILL
my ($EVENT_EXEC, $SIGSTOP, $WAIT_ALL, $NT_PRSTATUS, $AT_EXECFN) = (4, 19, 0x40000000, 1, 31);

# By ELF machine number. `exit` returns the machine code of exit_group(code), padded to two words
# with illegal instructions.
my %CPUS = (
    62 => {
        ptrace => 101, registers => 27, pc => 16,
        exit   => sub { pack 'C L C L n3', 0xbf, shift, 0xb8, 231, 0x0f05, 0x0f0b, 0x0f0b },
    },
    183 => {
        ptrace => 117, registers => 34, pc => 32,
        exit   => sub { pack 'L4', 0xd2800000 | shift() << 5, 0xd2800bc8, 0xd4000001, 0 },
    },
);
my $CPU = $CPUS{$Ipc::ELF_MACHINE};

# Returns the program's exit code. `$redirect` is called with each program that a descendant execs.
# It also gets the root's pid, and returns nothing to resume the process, or a callback that runs
# instead and returns an exit code.
sub run_traced {
    my ($program, $redirect) = @_;
    my $root_pid = start_traced($program);
    my %placeholder_by_pid;
    while ((my $pid = waitpid -1, $WAIT_ALL) > 0) {
        my $status = ${^CHILD_ERROR_NATIVE};
        my ($event, $signal) = ($status >> 16, $status >> 8 & 255);
        if (($status & 255) != 127) {
            return Ipc::to_exit_code($status) if $pid == $root_pid;
            my $placeholder = delete $placeholder_by_pid{$pid};
            exit_placeholder($placeholder, Ipc::to_exit_code($status)) if $placeholder;
        }
        elsif ($event == $EVENT_EXEC and my $callback = $redirect->(inspect_process($pid, $program), $root_pid)) {
            $placeholder_by_pid{ Ipc::spawn_process($callback) } = $pid;
        }
        else {
            ptrace($CONT, $pid, 0, $event || $signal == $SIGSTOP ? 0 : $signal);
        }
    }
    die "waitpid failed while tracing $program->{path}: $!\n";
}

sub start_traced {
    my ($program) = @_;
    my $pid = Ipc::spawn_process(sub {
        ptrace($TRACEME, 0, 0, 0) or die "ptrace is not allowed here: $!\n";
        Ipc::exec_program($program);
    });
    waitpid $pid, 0;
    ptrace($SETOPTIONS, $pid, 0, $TRACE_OPTIONS)
      or die "could not start $program->{path}\n";
    ptrace($CONT, $pid, 0, 0);
    return $pid;
}

# Describes the program that the stopped process `$pid` has just loaded.
sub inspect_process {
    my ($pid, $parent) = @_;
    my ($argv, $env) = map { [unpack '(Z*)*', Ipc::read_file("/proc/$pid/$_")] } qw(cmdline environ);
    return {
        path      => readlink("/proc/$pid/exe") // '',
        exec_path => read_exec_path($pid),
        cwd       => readlink("/proc/$pid/cwd") // '',
        argv      => $argv,
        env       => { map { /^([^=]*)=(.*)/s } @$env },
        stdio     => [map { open_stream("/proc/$pid/fd/$_", $_ ? '>' : '<', $parent->{stdio}) } 0 .. 2],
    };
}

# The path that was passed to execve. Unlike argv, a script's #! line cannot change it.
sub read_exec_path {
    my ($pid) = @_;
    my %auxv = unpack 'Q*', Ipc::read_file("/proc/$pid/auxv");
    open my $memory, '<', "/proc/$pid/mem" or return '';
    sysseek $memory, $auxv{$AT_EXECFN} // 0, 0;
    sysread $memory, my $bytes, 256 or return '';
    return unpack 'Z*', $bytes;
}

# Returns the handle in `$inherited` that `$path` refers to, or else reopens a pipe. Any other file
# may be open on a writable mount, so it is replaced by /dev/null.
sub open_stream {
    my ($path, $mode, $inherited) = @_;
    my $get_inode = sub { join ':', (stat shift)[0, 1] };
    my @candidates = $mode eq '<' ? @$inherited : @$inherited[1, 2, 0];
    my ($match) = grep { $get_inode->($_) eq $get_inode->($path) } @candidates;
    return $match if $match;
    open my $file, $mode, -p $path ? $path : '/dev/null' or die "$path: $!\n";
    return $file;
}

# Makes a placeholder exit with `$code`, or kills it if that fails: its own code must never run.
sub exit_placeholder {
    my ($pid, $code) = @_;
    my $registers = "\0" x 512;
    my $vector = pack 'P Q', $registers, length $registers;
    my $is_native = syscall($CPU->{ptrace}, $GETREGSET, 0 + $pid, $NT_PRSTATUS, $vector) == 0
      && unpack('x8 Q', $vector) == 8 * $CPU->{registers};
    my $pc = (unpack 'q*', $registers)[ $CPU->{pc} ];
    my ($low, $high) = unpack 'q2', $CPU->{exit}->($code);
    $is_native
      && ptrace($POKETEXT, $pid, $pc, $low)
      && ptrace($POKETEXT, $pid, $pc + 8, $high)
      && ptrace($CONT, $pid, 0, 0)
      or kill 'KILL', $pid;
}

sub ptrace { return syscall($CPU->{ptrace}, map { 0 + $_ } @_) == 0 }

1;
