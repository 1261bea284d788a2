import { blobService } from '@arda/blob-service';
import { runService } from '@arda/service-runtime';

runService(blobService);
