import { aws } from './aws.ts';
import { connect } from './connect.ts';
import type { Client } from './fault.ts';
import { grpc } from './grpc.ts';
import { mongodb } from './mongodb.ts';
import { mysql } from './mysql.ts';
import { postgres } from './postgres.ts';
import { prisma } from './prisma.ts';
import { redis } from './redis.ts';

/** The clients whose errors are understood. Redis comes last, since its errors have the least to be known by. */
export const CLIENTS: readonly Client[] = [grpc, connect, aws, prisma, postgres, mysql, mongodb, redis];
