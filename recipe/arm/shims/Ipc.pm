# IPC between the agent's sandbox and the broker's. A message is a list of string fields plus file
# descriptors. Core modules are avoided, because loading them would slow down every command.
package Ipc;
use strict;

our $SOCKET = '/lorimer/run/broker';
my ($AF_UNIX, $SOCK_SEQPACKET, $SOL_SOCKET, $SCM_RIGHTS) = (1, 5, 1, 1);
my ($MSG_NOSIGNAL, $MSG_CMSG_CLOEXEC) = (0x4000, 0x40000000);
my $MAX_BYTES = 256 * 1024;
my $MSGHDR = 'x16 P Q P Q x8';

# The ELF machine number of this system.
our $ELF_MACHINE = unpack 'x18 S', read_file('/proc/self/exe', 20);
my %SYSCALLS = (62 => [46, 47], 183 => [211, 212]);
my ($SENDMSG, $RECVMSG) = @{ $SYSCALLS{$ELF_MACHINE} or die "only x86-64 and arm64 are supported\n" };

sub read_file {
    my ($path, $max_bytes) = @_;
    open my $file, '<', $path or return '';
    local $/ = $max_bytes && \$max_bytes;
    return <$file> // '';
}

sub create_socket {
    socket my $socket, $AF_UNIX, $SOCK_SEQPACKET, 0 or die "socket: $!\n";
    return $socket;
}

sub pack_address { return pack 'S Z*', $AF_UNIX, shift }

# Connects to the broker, sends one message and returns the socket.
sub send_request {
    my $socket = create_socket();
    connect $socket, pack_address($SOCKET) or die "cannot connect to the broker at $SOCKET: $!\n";
    send_message($socket, @_);
    return $socket;
}

sub send_message {
    my ($socket, $fields, @files) = @_;
    my $data = pack '(N/a)*', @$fields;
    my $vector = pack 'P Q', $data, length $data;
    my @fds = map { fileno $_ } @files;
    my $rights = pack 'Q i i i* x!8', 16 + 4 * @fds, $SOL_SOCKET, $SCM_RIGHTS, @fds;
    my $header = pack $MSGHDR, $vector, 1, $rights, @fds ? length $rights : 0;
    syscall($SENDMSG, fileno $socket, $header, $MSG_NOSIGNAL) >= 0
      or die "cannot send the command to the other sandbox: $!\n";
}

# Returns the fields, then the files. The fields are empty once the peer has closed the socket.
sub receive_message {
    my ($socket) = @_;
    my ($data, $rights) = ("\0" x $MAX_BYTES, "\0" x 64);
    my $vector = pack 'P Q', $data, length $data;
    my $header = pack $MSGHDR, $vector, 1, $rights, length $rights;
    my $size = syscall $RECVMSG, fileno $socket, $header, $MSG_CMSG_CLOEXEC;
    return [] if $size <= 0;
    my $end = unpack 'Q', $rights;
    my @fds = $end ? unpack 'i*', substr $rights, 16, $end - 16 : ();
    my @files = map { open my $file, '<&=', $_ or die "file $_: $!\n"; $file } @fds;
    return [unpack '(N/a)*', substr $data, 0, $size], @files;
}

# A program is { path, cwd, argv, env, stdio }. `stdio` is sent as the message's files.
sub serialize_program {
    my ($program) = @_;
    my ($argv, $env) = @$program{qw(argv env)};
    return @$program{qw(path cwd)}, scalar @$argv, @$argv, %$env;
}

sub deserialize_program {
    my ($stdio, $path, $cwd, $argc, @rest) = @_;
    my @argv = splice @rest, 0, $argc;
    return { path => $path, cwd => $cwd, argv => \@argv, env => {@rest}, stdio => $stdio };
}

sub exec_program {
    my ($program) = @_;
    my ($in, $out, $err) = map { fileno $_ } @{ $program->{stdio} };
    open STDIN,  '<&', $in  or die "stdin: $!\n";
    open STDOUT, '>&', $out or die "stdout: $!\n";
    open STDERR, '>&', $err or die "stderr: $!\n";
    chdir $program->{cwd} or die "$program->{cwd}: $!\n";
    %ENV = %{ $program->{env} };
    exec { $program->{path} } @{ $program->{argv} } or die "$program->{path}: $!\n";
}

# Runs `$callback` in a child process, whose exit code is the return value. Returns the pid.
sub spawn_process {
    my ($callback) = @_;
    my $pid = fork // die "fork: $!\n";
    return $pid if $pid;
    exit(eval { $callback->() } // do { print STDERR $@; 126 });
}

# Converts a wait status as a shell does: 128 + N for signal N.
sub to_exit_code {
    my ($status) = @_;
    return $status & 127 ? 128 + ($status & 127) : $status >> 8;
}

1;
