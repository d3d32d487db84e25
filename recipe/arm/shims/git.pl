#!/usr/bin/perl
# Shim for git in an arm where it may only read. Read-only mounts prevent writes; this shim records
# the attempt as a violation. It runs any command that it cannot classify, so a read never counts.
use strict;

my $GIT = '/lorimer/real/git';
my $SCRATCH_DIR = '/tmp/.git-scratch';
my $READ_COMMANDS = ' annotate archive blame cat-file check-attr check-ignore check-ref-format cherry
  count-objects describe diff diff-files diff-index diff-tree for-each-ref format-patch fsck grep
  help log ls-files ls-remote ls-tree merge-base name-rev patch-id range-diff rev-list rev-parse
  shortlog show show-branch show-ref status var version ';

if (!$ENV{LORIMER_INSIDE} and open my $calls, '>>', '/lorimer/calls') { print $calls "git\n" }

# Parsed here, because loading a module would add 0.6 ms to every read.
my @args = @ARGV;
my @global_options;
while (@args && $args[0] =~ /^-/ && $args[0] !~ /^(?:-h|--help|-v|--version)\z/) {
    my $has_value = $args[0] =~ /^(?:-[Cc]|--(?:git-dir|work-tree|namespace|config-env|attr-source))\z/;
    push @global_options, splice @args, 0, $has_value ? 2 : 1;
}

# --no-reflogs lists the same objects as --lost-found, without writing to .git/lost-found.
@ARGV = map { s/^--lost-found\z/--no-reflogs/r } @ARGV if $args[0] eq 'fsck';

my $is_plain_read = !@args || $READ_COMMANDS =~ /\s\Q$args[0]\E\s/ && !grep { /remerge/ } @args;
if (!$is_plain_read) {
    require '/lorimer/lib/GitCommand.pm';
    my $effect = GitCommand::classify_command(\&expand_alias, @args);
    # GitButler's guide recommends `git clone`, which changes no existing repository.
    refuse_write() if $effect eq 'write' && !($args[0] eq 'clone' && -e '/lorimer/bin/but');
    use_scratch_directory() if $effect eq 'scratch';
}
$ENV{GIT_ALTERNATE_OBJECT_DIRECTORIES} //= "$SCRATCH_DIR/objects" if -d "$SCRATCH_DIR/objects";
$ENV{LORIMER_INSIDE} = 1;
exec {$GIT} 'git', @ARGV or die "git: $!\n";

sub query_git {
    my $pid = open(my $output, '-|') // die "fork: $!\n";
    if (!$pid) {
        open STDERR, '>', '/dev/null';
        exec {$GIT} 'git', @global_options, @_ or exit 127;
    }
    chomp(my @lines = <$output>);
    return @lines;
}

sub expand_alias { return split ' ', (query_git('config', '--get', "alias.$_[0]"))[0] }

sub refuse_write {
    require '/lorimer/lib/Ipc.pm';
    Ipc::receive_message(Ipc::send_request(['violation', @ARGV]));
    print STDERR "git: refused, as this command writes and git may only read here.\n",
      "This breaks the tool policy, so the task has failed.\n";
    exit 126;
}

# Trial merges and dry runs write objects and lock the index, so they get temporary copies.
sub use_scratch_directory {
    my ($objects, $index) =
      query_git(qw(rev-parse --path-format=absolute --git-path objects --git-path index)) or return;
    mkdir $_ for $SCRATCH_DIR, "$SCRATCH_DIR/objects";
    system 'cp', '-p', $index, "$SCRATCH_DIR/index-$$" if -f $index;
    @ENV{qw(GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_INDEX_FILE)} =
      ("$SCRATCH_DIR/objects", $objects, "$SCRATCH_DIR/index-$$");
}
