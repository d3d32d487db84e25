# Classifies a git command as 'write', 'read', or 'scratch': a read that needs a temporary index and
# object directory.
package GitCommand;
use strict;

my $ALWAYS_WRITES = ' add am backfill checkout checkout-index cherry-pick clean clone commit commit-tree
  fast-import fetch fetch-pack filter-branch filter-repo gc history init init-db maintenance merge
  mergetool mktag mktree mv pack-refs prune prune-packed pull push read-tree rebase repack replay
  reset restore revert rm send-pack stage subtree switch unpack-objects update-index update-ref
  update-server-info write-tree ';
my $N_IS_DRY_RUN = ' add clean mv prune push read-tree remote rm stage worktree ';

# Only the listed subcommands write: git rejects an unknown one, such as `git remote list`, and
# changes nothing. A dash stands for the command without a subcommand.
my %WRITE_SUBCOMMANDS = (
    'bisect'           => ' bad good new next old replay reset run skip start ',
    'bundle'           => ' unbundle ',
    'commit-graph'     => ' write ',
    'multi-pack-index' => ' expire repack write ',
    'notes'            => ' add append copy edit merge prune remove ',
    'reflog'           => ' delete drop expire write ',
    'refs'             => ' migrate optimize ',
    'remote'           => ' add prune remove rename rm set-branches set-head set-url update ',
    'rerere'           => ' - clear forget gc ',
    'sparse-checkout'  => ' add clean disable init reapply set ',
    'stash'            => ' - apply branch clear create drop export import pop push save store ',
    'submodule'        => ' absorbgitdirs add deinit init set-branch set-url sync update ',
    'worktree'         => ' add lock move prune remove repair unlock ',
);

my $FILTER_FLAGS = '--(?:list|(?:no-)?contains|(?:no-)?merged|points-at)';
my $REFRESH_FLAGS = qr/^(?:-q|--(?:really-)?refresh|--ignore-(?:submodules|missing)|--unmerged)\z/;
my $VALUE_FLAGS = '-[a-ln-z]*m|--(?:message|sort|format|type|default|ref|value)';

# Each predicate gets the command's operands, and tests its flags with `has_flag`.
my %WRITES_IF = (
    'apply' => sub { has_flag('--cached|--index|--3way|-3|-N') && !has_flag('--check|--(?:num)?stat') },
    'branch' => sub {
        has_flag('-[dDmMcCu]|--(?:delete|move|copy|set-upstream-to|unset-upstream|edit-description)')
          || @_ && !has_flag("-[lar]|--all|--remotes|--show-current|$FILTER_FLAGS");
    },
    'config' => sub {
        return 0 if has_flag('--global|--get[\w-]*|-l|--list') || $_[0] =~ /^(?:get|list)\z/;
        return 0 if has_flag('-f|--file|--blob') && !grep { /\.git\b/ } @_;
        @_ - has_flag('-f|--file') > 1 || has_flag('-e|--edit|--unset[\w-]*|--remove-section');
    },
    'hash-object'  => sub { has_flag('-w') },
    'replace'      => sub { @_ && !has_flag('-l|--list') },
    'symbolic-ref' => sub { @_ > 1 || has_flag('-d|--delete') },
    'tag'          => sub { @_ && !has_flag("-[lnv]|--verify|$FILTER_FLAGS") },
);

my @flags;

# `$expand_alias` returns the words of an alias, or nothing if there is no such alias.
sub classify_command {
    my ($expand_alias, $command, @args) = @_;
    for (1 .. 10) {
        my $effect = classify_builtin($command, @args);
        return $effect if $effect;
        ($command, my @alias_args) = $expand_alias->($command) or last;
        unshift @args, @alias_args;
        $command = shift @args if $command eq '!git';
    }
    return 'read';
}

sub classify_builtin {
    my ($command, @args) = @_;
    my @operands = parse_arguments(@args);
    return 'read' if has_flag('-h|--help|--show-current-patch');
    return 'scratch' if $command eq 'merge-tree' || grep { /^--\S*remerge/ } @args;
    return 'scratch' if has_flag('--dry-run') || is_listed($command, $N_IS_DRY_RUN) && has_flag('-n');
    return 'scratch' if $command eq 'commit' && has_flag('--short|--porcelain|--long');
    return 'scratch' if $command eq 'update-index' && !grep { !/$REFRESH_FLAGS/ } @args;
    return 'write' if is_listed($command, $ALWAYS_WRITES);
    if ($command eq 'stash' && $args[0] =~ /^-/) {
        # A flag implies `push`, and the operands are then paths.
        return has_flag('-l|--list|--show') ? 'read' : 'write';
    }
    if (my $subcommands = $WRITE_SUBCOMMANDS{$command}) {
        return is_listed($operands[0] // '-', $subcommands) ? 'write' : 'read';
    }
    my $is_write = $WRITES_IF{$command} or return;
    return $is_write->(@operands) ? 'write' : 'read';
}

# Sets `@flags`, splitting clusters such as -nd, and returns the operands.
sub parse_arguments {
    my @operands;
    @flags = ();
    while (defined(my $arg = shift)) {
        if    ($arg eq '--')            { push @operands, splice @_ }
        elsif ($arg =~ /^(--[^=]*)/)    { push @flags, $1 }
        elsif ($arg =~ /^(-[Cp])\d+\z/) { push @flags, $1 }
        elsif ($arg =~ /^-([^m]*m?)/)   { push @flags, map { "-$_" } split //, $1 }
        else                            { push @operands, $arg }
        shift if $arg =~ /^(?:$VALUE_FLAGS)\z/;
    }
    return @operands;
}

sub has_flag { my ($pattern) = @_; return scalar grep { /^(?:$pattern)\z/ } @flags }

sub is_listed { my ($word, $list) = @_; return $list =~ /\s\Q$word\E\s/ }

1;
